// A line that spells out the tooltip of the selected cell of a heat map, or else a prompt.

import { div } from "./dom.js";

export default function reason(element, { prompt }, ctx) {
  const line = div("message", prompt);
  line.setAttribute("role", "status");
  element.append(line);
  ctx.on(element, "select", (item) => {
    const text = item?.heat === undefined ? "" : item.title;
    line.textContent = text || prompt;
    line.classList.toggle("irnb-strong", Boolean(text));
  });
}
