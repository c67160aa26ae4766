// Columns side by side, under buttons that fold each away. A folded one is not loaded.

import { classes, div, h } from "./dom.js";

export default function columns(element, { items }, ctx) {
  const [handles, row] = [div("tabs"), div("column-row")];
  element.append(handles, row);
  for (const { title, open, body } of items) {
    const handle = handles.appendChild(h("button", { class: classes("button tab"), type: "button" }, title));
    const column = row.appendChild(div("column"));
    const set = (isOpen) => {
      handle.setAttribute("aria-pressed", isOpen);
      column.hidden = !isOpen;
      column.replaceChildren();
      if (isOpen) ctx.mount(column.appendChild(div("slot")), { type: "pane", title, controls: [], body });
    };
    handle.addEventListener("click", () => {
      set(column.hidden);
      row.scrollLeft = column.offsetLeft + column.offsetWidth - row.clientWidth;
    });
    set(Boolean(open));
  }
}
