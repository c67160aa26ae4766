// Inputs that each edit one entry of the view's state: "search", "choice", "toggle", or a "menu" of them.

import { classes, div, h, keys } from "./dom.js";

export function control(data, ctx) {
  const { kind, name, label } = data;
  if (kind === "menu") {
    const items = data.items.map((item) => control(item, ctx));
    const menu = h("details", { class: classes("menu") }, h("summary", { class: classes("button") }, label), div("popup", items));
    menu.addEventListener("keydown", keys({ Escape: () => ((menu.open = false), menu.firstChild.focus()) }));
    menu.addEventListener("pointerleave", () => (menu.open = false));
    return menu;
  }
  const [input, show] = { search, choice, toggle }[kind](data, ctx);
  const made = h("label", { class: classes("field"), title: data.title }, kind === "toggle" ? [input, label] : [kind === "choice" && label, input]);
  input.setAttribute("aria-label", label || name);
  ctx.on(made, "state", (changed) => changed.includes(name) && show(ctx.state[name]));
  show(ctx.state[name]);
  return made;
}

function search({ name, label }, ctx) {
  const input = h("input", { type: "search", placeholder: label, spellcheck: "false", oninput: () => ctx.set({ [name]: input.value }) });
  return [input, (value) => (input.value = value ?? "")];
}

// `options` are pairs of a value and its label. With `deselects`, a new choice ends the selection.
function choice({ name, options, deselects }, ctx) {
  const input = h("select", {}, options.map(([, label]) => h("option", {}, label)));
  input.addEventListener("change", () => {
    if (deselects) ctx.select(null);
    ctx.set({ [name]: options[input.selectedIndex][0] });
  });
  return [input, (value) => (input.selectedIndex = Math.max(0, options.findIndex(([each]) => each === value)))];
}

function toggle({ name }, ctx) {
  const input = h("input", { type: "checkbox", onchange: () => ctx.set({ [name]: input.checked }) });
  return [input, (value) => (input.checked = Boolean(value))];
}
