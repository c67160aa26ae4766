// Panes that the user opens and closes. One that is closed is not in the document at all.

import { control } from "./controls.js";
import { classes, div, h } from "./dom.js";

export default function panes(element, { name, items, controls, above, only }, ctx) {
  const opened = () => ctx.state[name] ?? [];
  const flip = (id) => (only ? [id] : opened().includes(id) ? opened().filter((each) => each !== id) : [...opened(), id]);
  const buttons = items.map(({ id, title, help }) =>
    h("button", { class: classes("button tab"), type: "button", title: help, onclick: () => ctx.set({ [name]: flip(id) }) }, title));
  const top = div("slot");
  const area = div("area");
  const slots = new Map();
  element.append(div("toolbar", controls.map((each) => control(each, ctx)), div("tabs", buttons)), top, area);
  if (above) ctx.mount(top, above);

  function arrange() {
    let previous = null;
    items.forEach((item, n) => {
      const isOpen = opened().includes(item.id);
      buttons[n].setAttribute("aria-pressed", isOpen);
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
  arrange();
}
