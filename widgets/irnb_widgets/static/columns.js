// Columns side by side, each of which folds into a narrow spine. A folded one is not loaded.

import { classes, div, h } from "./dom.js";

export default function columns(element, { items }, ctx) {
  for (const { title, open, body } of items) {
    const handle = h("button", { class: classes("button spine"), type: "button", onclick: () => set(!column.children[1]) }, title);
    const column = element.appendChild(div("column", handle));
    const set = (isOpen) => {
      handle.setAttribute("aria-expanded", isOpen);
      if (isOpen) ctx.mount(column.appendChild(div("slot")), body);
      else column.children[1]?.remove();
    };
    set(Boolean(open));
  }
}
