// Inputs that each edit one entry of the view's state: "search", "choice", "toggle", "picker", or a "menu" of them.

import { classes, div, h, keys } from "./dom.js";

// A button that shows its `items` until the user turns to something else.
export function menu(label, items) {
  const made = h("details", { class: classes("menu") }, h("summary", { class: classes("button") }, label), div("popup", items));
  made.addEventListener("keydown", keys({ Escape: () => ((made.open = false), made.firstChild.focus()) }));
  made.addEventListener("pointerleave", () => made.querySelector("[type=search]") || (made.open = false));
  made.addEventListener("focusout", (event) => made.contains(event.relatedTarget) || made.matches(":hover") || (made.open = false));
  return made;
}

// A choice among many. Its `body` is a table, filtered by the entry `search`, whose rows set the choice.
function picker({ name, labels, body, search: filter }, ctx) {
  const [field, list] = [control({ kind: "search", name: filter, label: "search" }, ctx), div("slot")];
  const [made, input] = [menu("", [field, list]), field.querySelector("input")];
  const show = () => (made.firstChild.textContent = labels[ctx.state[name]] ?? "");
  made.classList.add("irnb-picker");
  made.firstChild.setAttribute("aria-label", name);
  made.addEventListener("toggle", () => made.open && (ctx.mount(list, body), input.select()));
  made.addEventListener("click", (event) => event.target.closest(".irnb-rows") && (made.open = false));
  input.addEventListener("keydown", ({ key }) => {
    if (key === "Enter") list.querySelector(".irnb-rows .irnb-row")?.click();
    if (key === "ArrowDown") list.querySelector(".irnb-scroll")?.focus();
  });
  ctx.on(made, "state", (changed) => changed.includes(name) && (show(), (made.open = false)));
  show();
  return made;
}

export function control(data, ctx) {
  const { kind, name, label } = data;
  if (kind === "menu") return menu(label, data.items.map((item) => control(item, ctx)));
  if (kind === "picker") return picker(data, ctx);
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

// Switching it on also `sets` further state.
function toggle({ name, sets }, ctx) {
  const input = h("input", { type: "checkbox", onchange: () => ctx.set({ [name]: input.checked, ...(input.checked && sets) }) });
  return [input, (value) => (input.checked = Boolean(value))];
}
