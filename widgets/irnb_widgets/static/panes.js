// Panes that the user opens and closes. One that is closed is not in the document at all.
// An `extra` one is offered in a menu, and has a button only while it is open.

import { control, menu } from "./controls.js";
import { classes, div, h } from "./dom.js";

export default function panes(element, { name, items, controls, above, only }, ctx) {
  const opened = () => ctx.state[name] ?? [];
  const flip = (id) => (only ? [id] : opened().includes(id) ? opened().filter((each) => each !== id) : [...opened(), id]);
  const buttons = items.map(({ id, title, help }) =>
    h("button", { class: classes("button tab"), type: "button", title: help, onclick: () => ctx.set({ [name]: flip(id) }) }, title));
  const entries = items.map(({ id, title, help, extra }) => extra && h("button", {
    class: classes("button entry"), type: "button", "aria-label": title, onclick: () => (more.firstChild.click(), ctx.set({ open: id })),
  }, h("b", {}, title), help));
  const more = entries.some(Boolean) && menu("more", entries);
  const top = div("slot");
  const area = div("area");
  const slots = new Map();
  element.append(div("toolbar", controls.map((each) => control(each, ctx)), div("tabs", buttons, more)), top, area);
  if (above) ctx.mount(top, above);

  function arrange() {
    let previous = null;
    items.forEach((item, n) => {
      const isOpen = opened().includes(item.id);
      buttons[n].setAttribute("aria-pressed", isOpen);
      if (item.extra) [buttons[n].hidden, entries[n].hidden] = [!isOpen, isOpen];
      if (isOpen && !slots.has(item)) {
        slots.set(item, div(item.wide ? "slot whole" : "slot"));
        area.insertBefore(slots.get(item), previous ? previous.nextSibling : area.firstChild);
        ctx.mount(slots.get(item), item.body);
      } else if (!isOpen) {
        slots.get(item)?.remove();
        slots.delete(item);
      }
      previous = slots.get(item) ?? previous;
    });
  }
  ctx.on(element, "state", (changed) => changed.includes(name) && arrange());
  ctx.on(element, "open", (id) => {
    const item = items.find((each) => each.id === id);
    if (item && !opened().includes(id)) ctx.set({ [name]: flip(id) });
    // Its contents may be yet to come, so it is the title that is brought into sight.
    slots.get(item)?.querySelector(".irnb-titlebar")?.scrollIntoView({ block: "nearest", behavior: "smooth" });
  });
  arrange();
}
