// What the components of one view share: its state, its selection, and the way to Python.

import { classes, div, h, keys } from "./dom.js";
import { itemAt, link, paint } from "./links.js";

export const NO_KERNEL = "This needs the kernel. Run the cell to see it.";

export class Context {
  // `kernel` has `ask`, `tell` and `parts`. A saved view has no `ask`.
  constructor(root, components, kernel, state) {
    Object.assign(this, { root, components, kernel, state, link });
    this.selected = this.pointed = null;
    this.listeners = [];
    this.slots = new WeakMap();
    root.addEventListener("pointerover", (event) => this.point(itemAt(event.target)));
    root.addEventListener("pointerleave", () => this.point(null));
    root.addEventListener("click", (event) => {
      const item = itemAt(event.target);
      if (!item || event.defaultPrevented || String(getSelection())) return;
      if (item.key) this.select(item.key === this.selected?.key && !item.set ? null : item, event.target);
      if (item.set) this.set(item.set);
    });
    const step = (by) => () => this.emit("step", by);
    root.addEventListener("keydown", keys({
      Escape: () => this.select(null),
      "[": step(-1), "]": step(1), ArrowLeft: step(-1), ArrowRight: step(1),
    }));
  }

  get live() {
    return Boolean(this.kernel.ask);
  }

  // From here on it is as a saved view, which has only the parts that it was given.
  loseKernel() {
    if (!this.live) return;
    Object.assign(this.kernel, { ask: null, tell() {} });
    this.root.prepend(div("message banner", "The kernel has gone. What was open still works; run the cell again for the rest."));
    this.emit("state", []);
  }

  // Whether every part that is shown now could be shown in another state too.
  offers(changes) {
    return this.live || !this.emit("lacks", { ...this.state, ...changes }).some(Boolean);
  }

  // Show `spec` in `slot`. A component that is there already is updated, if it can be.
  mount(slot, spec) {
    const old = this.slots.get(slot);
    if (old?.type === spec.type && old.update) {
      old.update(spec);
    } else {
      const element = h("div", { class: classes("component", spec.type) });
      slot.classList.add("irnb-slot");
      slot.replaceChildren(element);
      const component = this.components[spec.type];
      if (!component) element.append(div("message", `This view has no component named ${spec.type}.`));
      this.slots.set(slot, { type: spec.type, update: component?.(element, spec, this)?.update });
    }
    this.paint(slot);
    return slot;
  }

  // Call `action` at each "state", "select", "open" or "step" event, for as long as `element` is shown.
  // A "find" listener gives the item that has a key, if it holds one.
  on(element, event, action) {
    this.listeners.push({ element, event, action });
  }

  emit(event, ...args) {
    this.listeners = this.listeners.filter(({ element }) => this.root.contains(element));
    const wanted = this.listeners.filter((listener) => listener.event === event);
    return wanted.map(({ element, action }) => this.root.contains(element) && action(...args));
  }

  // Three entries are orders rather than state. `select` takes a key, `open` the id of a pane, and
  // `reveal` the key of that relative of the selection which tables are to scroll to.
  set({ select, open, reveal, ...changes }, quietly = false) {
    if (select !== undefined) this.selectKey(select);
    if (reveal) {
      this.revealed = reveal;
      this.emit("select", this.selected);
    }
    this.change(changes, quietly);
    if (open) this.emit("open", open);
  }

  change(changes, quietly) {
    const differs = (name) => JSON.stringify(changes[name]) !== JSON.stringify(this.state[name]);
    const changed = Object.keys(changes).filter(differs);
    if (!changed.length) return;
    this.state = { ...this.state, ...changes };
    if (!quietly) this.kernel.tell("state", this.state);
    this.emit("state", changed);
  }

  point(item) {
    if (item === this.pointed) return;
    this.pointed = item;
    this.paint();
  }

  // `origin` is where the user made the choice: that component has no need to scroll to it.
  select(item, origin = null) {
    this.selected = item?.key ? item : null;
    this.kernel.tell("selection", this.selected?.key ?? "");
    this.emit("select", this.selected, origin);
    this.paint();
  }

  selectKey(key) {
    if (key !== (this.selected?.key ?? "")) this.select(this.find(key) ?? { key });
  }

  find(key) {
    const found = this.emit("find", key).filter(Boolean);
    return found.find((item) => item.links) ?? found[0];
  }

  // After new data has come, the selected item may belong to other things than before.
  refresh() {
    if (this.selected && !this.selected.isMention) this.selected = this.find(this.selected.key) ?? this.selected;
    this.paint();
  }

  paint(scope = this.root) {
    paint(scope, this.pointed, this.selected);
  }

  known(request) {
    return this.kernel.parts.get(JSON.stringify(request));
  }

  // The spec that Python gives for a request. It is asked for once, and saved with the notebook.
  async part(request) {
    if (!this.known(request)) this.kernel.parts.set(JSON.stringify(request), await this.ask(request, true));
    return this.known(request);
  }

  // Python's answer to a request, never cached. It rejects with a message that is fit to show.
  async ask(request, keep = false) {
    if (!this.live) throw new Error(NO_KERNEL);
    return this.kernel.ask(request, keep);
  }
}
