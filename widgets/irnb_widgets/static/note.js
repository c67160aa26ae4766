// A sentence, or with the kind "code" a piece of preformatted text.

import { classes, h } from "./dom.js";

export default function note(element, { text, kind }) {
  element.append(h("div", { class: classes("message", kind), tabindex: kind?.includes("code") && "0" }, text));
}
