// A component under a bar that holds its title and controls.

import { control } from "./controls.js";
import { classes, div, h } from "./dom.js";

export default function pane(element, first, ctx) {
  const bar = div("titlebar");
  const slot = div("slot");
  let shown;
  element.append(bar, slot);

  function update({ title, note, controls, body, narrow }) {
    const wanted = JSON.stringify([title, note, controls]);
    if (wanted !== shown) {
      bar.replaceChildren(h("span", { class: classes("title") }, title), h("span", { class: classes("aside gap") }, note),
        ...controls.map((each) => control(each, ctx)));
    }
    shown = wanted;
    element.setAttribute("data-pane", title);
    element.classList.toggle("irnb-narrow", Boolean(narrow));
    ctx.mount(slot, body);
  }
  update(first);
  return { update };
}
