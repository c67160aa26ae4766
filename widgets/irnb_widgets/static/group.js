// Several components, one under another or side by side.

import { div } from "./dom.js";

export default function group(element, first, ctx) {
  function update({ items, across }) {
    element.classList.toggle("irnb-across", Boolean(across));
    while (element.children.length > items.length) element.lastChild.remove();
    items.forEach((item, n) => ctx.mount(element.children[n] ?? element.appendChild(div("slot")), item));
  }
  update(first);
  return { update };
}
