// Rows of bits, each 0, 1 or P for poison. An item with a field has a slider, and a result for each offset.
// Its rows are the whole, the field, and for an insertion the new whole.

import { button, clamp, classes, div, h } from "./dom.js";
import { link } from "./links.js";

const NAMES = { 0: "zero", 1: "one", P: "poison" };

export default function bits(element, { items, note }, ctx) {
  const widest = Math.max(...items.map(columnsOf));
  element.append(h("div", { class: classes("bit-list"), tabindex: 0, style: `--columns: ${widest}` },
    items.map((item) => card(item, widest, ctx)), note && div("aside", note)));
  ctx.on(element, "find", (key) => items.find((item) => item.key === key));
}

function columnsOf({ inputs, results, width = 0 }) {
  return Math.max((inputs[0] ?? results[0]).bits.length, width + results.length - 1);
}

function card(item, columns, ctx) {
  const { name, inputs, results, width = 0 } = item;
  const last = results.length - 1;
  const grid = div("bit-grid");
  const says = h("output", { class: classes("aside") });
  const slider = h("input", { type: "range", min: 0, max: last, dir: "rtl", "aria-label": name });
  const reset = button("reset", "Go back to the offset of the run", () => ctx.set({ [name]: null }));
  const title = link(h("span", { class: classes("bit-title") }, item.title), item);
  const made = div("bit-card", div("bit-bar", title, name && h("label", { class: classes("field") }, "offset", slider, says), name && reset), grid);

  function draw() {
    const chosen = Number.isInteger(ctx.state[name]) ? clamp(ctx.state[name], 0, last) : null;
    const offset = chosen ?? item.offset;
    const rows = [...inputs, results[offset]];
    slider.value = offset;
    says.textContent = `${chosen ?? item.actual}${offset === last && (chosen !== null || item.actual !== "poison") ? ", past the end" : ""}`;
    reset.style.visibility = chosen === null ? "hidden" : "";
    grid.replaceChildren(...ruler(rows[0].bits.length, columns),
      ...rows.flatMap((row, n) => line(row, n === 1 ? offset : 0, [offset, offset + width], columns)));
  }

  slider.addEventListener("input", () => ctx.set({ [name]: slider.valueAsNumber }));
  slider.addEventListener("keydown", (event) => event.key.startsWith("Arrow") && event.stopPropagation());
  ctx.on(made, "state", (changed) => changed.includes(name) && draw());
  draw();
  return made;
}

// Bit 0 is on the right. Each row is a label, a strip of `columns` places, and a value.
function line({ label, bits, value }, shift, [low, high], columns) {
  const cells = [...bits].map((bit, n) => {
    const place = shift + bits.length - 1 - n;
    const kinds = [`bit bit-${NAMES[bit]}`, low <= place && place < high && "bit-field"];
    return h("span", { class: classes(...kinds), style: `grid-column: ${columns - place}` }, bit);
  });
  const strip = h("div", { class: classes("bit-strip"), role: "img", "aria-label": `${label} is ${bits}` }, cells);
  return [div("bit-label", label), strip, div("bit-value", value)];
}

function ruler(width, columns) {
  const places = Array.from({ length: width }, (_, n) => width - 1 - n).filter((place) => place % 4 === 0);
  const marks = places.map((place) => h("span", { style: `grid-column: ${columns - place}` }, place));
  return [h("span"), h("div", { class: classes("bit-strip bit-ruler"), "aria-hidden": "true" }, marks), h("span")];
}
