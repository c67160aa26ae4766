// A variable's bytes, padding included, with one place lit beside the sum that gives its offset.
// Offsets are in bits. `shapes` are types, which refer to each other by number. The state's
// "place" is the text of the chosen place, and "indices" the values of its run-time indices.

import { button, clamp, classes, div, h } from "./dom.js";
import { link } from "./links.js";

const ROWS = 8; // drawn at once
const LANES = 3; // of the arrays and structs around a scalar
const [LETTER, SMALL_LETTER] = [6.7, 5.5]; // pixels

const lettered = (number) => String.fromCharCode(65 + (number % 26)) + (Math.floor(number / 26) || "");

function amount(bits) {
  const [count, unit] = bits % 8 ? [bits, "bit"] : [bits / 8, "byte"];
  return `${count.toLocaleString("en")} ${unit}${count === 1 ? "" : "s"}`;
}

function position(bits) {
  return `${Math.floor(bits / 8)}${bits % 8 ? `, bit ${bits % 8}` : ""}`;
}

function spot(variable, steps, bits) {
  const name = variable.name[0] === "*" && steps.length ? `(${variable.name})` : variable.name;
  return { text: name + steps.map((step) => step.text).join(""), steps, bits };
}

// The parts and the padding that lie between two offsets, each with the steps that lead to it.
function piecesIn(shapes, root, from, to) {
  const found = [];
  const pending = [{ shape: root, start: 0, bits: root.bits, steps: [] }];
  for (const piece of pending) {
    const { shape, start, bits, steps } = piece;
    if (!bits || start >= to || start + bits <= from) continue;
    const isLeaf = !shape?.fields && (shape?.element ?? null) === null;
    if (steps.length || isLeaf) found.push({ ...piece, isLeaf });
    const add = (inner, offset, size, text, type) =>
      pending.push({ shape: inner, start: start + offset, bits: size, steps: [...steps, { text, type, offset }] });
    if (shape?.fields) {
      let end = 0;
      for (const field of [...shape.fields, { offset: bits }]) {
        pending.push({ start: start + end, bits: field.offset - end, steps });
        const inner = shapes[field.shape];
        if (inner) add(inner, field.offset, field.bits, `.${field.name}`, inner.name + (field.bits < inner.bits ? ` : ${field.bits}` : ""));
        end = field.offset + field.bits;
      }
    } else if (!isLeaf) {
      const inner = shapes[shape.element];
      const last = Math.min(shape.length, Math.ceil((to - start) / inner.bits));
      for (let n = Math.max(0, Math.floor((from - start) / inner.bits)); n < last; n++) add(inner, n * inner.bits, inner.bits, `[${n}]`, inner.name);
    }
  }
  return found;
}

// The place that a text such as "ps[1].pos" names, if all its indices are numbers.
function follow(shapes, variable, text) {
  const steps = [];
  let shape = shapes[variable.shape];
  let { bits } = shape;
  while (spot(variable, steps, 0).text !== text) {
    const done = spot(variable, [...steps, { text: "" }], 0).text;
    const [step, name, index] = (text.startsWith(done) && text.slice(done.length).match(/^(?:\.([^.[]+)|\[(\d+)\])/)) || [];
    const field = shape.fields?.find((each) => each.name === name);
    if (!field && !(Number(index) < shape.length)) return null;
    shape = shapes[field?.shape ?? shape.element];
    bits = field?.bits ?? shape.bits;
    steps.push({ text: step, type: shape.name + (bits < shape.bits ? ` : ${bits}` : ""), offset: field?.offset ?? index * bits });
  }
  return spot(variable, steps, bits);
}

// Fewer bytes if there are bitfields to tell apart, and whole elements if they fit.
function rowWidth(shapes, root) {
  const inside = new Set([root]);
  let most = 128;
  for (const { fields, element } of inside) {
    if (fields?.some((field) => field.bits < shapes[field.shape].bits)) most = 32;
    for (const number of fields?.map((field) => field.shape) ?? (element === null ? [] : [element])) inside.add(shapes[number]);
  }
  const stride = shapes[root.element]?.bits;
  return Math.min(root.bits, stride && stride <= most ? most - (most % stride) : most) || 8;
}

// Whether some values of the indices put the place over this offset.
function canReach(place, offset) {
  let rest = offset - place.steps.reduce((sum, step) => sum + (step.index ? 0 : step.offset), 0);
  for (const step of place.steps) {
    if (step.index && step.offset) rest -= step.offset * clamp(Math.floor(rest / step.offset), 0, step.count - 1);
  }
  return rest >= 0 && rest < place.bits;
}

export default function memory(element, { shapes, variables }, ctx) {
  const [list, bytes, formula] = [div("memory-list"), div("memory-bytes"), div("memory-formula")];
  const sum = h("div", { class: classes("memory-sum"), role: "status" });
  const named = variables.flatMap((variable) => [spot(variable, [], shapes[variable.shape].bits), ...variable.places].map((place) => ({ variable, place })));
  let chosen, indices, firstRow;
  const key = div("memory-key");
  element.append(div("memory-parts", div("memory-side", list, formula), bytes));

  const buttons = named.map((entry) => {
    const { variable, place } = entry;
    const type = place.steps.length ? null : h("span", { class: classes("aside") }, `: ${shapes[variable.shape].name}`);
    const made = h("button", { type: "button", class: classes("memory-place", !type && "memory-part"), onclick: () => choose(entry) }, place.text, type);
    return link(made, { links: place.links });
  });
  list.append(...buttons);

  function choose(entry) {
    chosen = entry; // two variables may have one name
    ctx.set({ place: entry.place.text });
    show();
  }

  function wanted() {
    const text = ctx.state.place;
    if (chosen && chosen.place.text === text) return chosen;
    const followed = () => variables.map((variable) => ({ variable, place: follow(shapes, variable, String(text)) })).find(({ place }) => place);
    const varying = named.find(({ place }) => place.steps.some((step) => step.index));
    return named.find(({ place }) => place.text === text) ?? followed() ?? varying ?? named.find(({ place }) => place.steps.length) ?? named[0];
  }

  const valueOf = (step) => clamp(Math.floor(Number(ctx.state.indices?.[step.index]) || 0), 0, indices.get(step.index) - 1);
  const start = () => chosen.place.steps.reduce((total, step) => total + step.offset * (step.index ? valueOf(step) : 1), 0);

  function show() {
    chosen = wanted();
    const { variable, place } = chosen;
    indices = new Map();
    for (const { index, count } of place.steps) if (index) indices.set(index, Math.min(count, indices.get(index) ?? count));
    buttons.forEach((each, n) => each.setAttribute("aria-pressed", named[n].variable === variable && named[n].place.text === place.text));
    const added = (step) => `+ ${step.index ? `${step.offset / 8} × ${factor(step.index)}` : position(step.offset)}`;
    const line = (...cells) => cells.map((text, n) => h("span", { class: n === 1 && classes("aside") }, text));
    formula.replaceChildren(
      div("memory-steps", line(variable.name, shapes[variable.shape].name, "0"), ...place.steps.map((step) => line(step.text, step.type, added(step)))),
      sum,
      ...[...indices].map(slider),
    );
    move();
  }

  function slider([index, count]) {
    const input = h("input", { type: "range", min: 0, max: Math.max(0, count - 1), value: valueOf({ index }), "aria-label": index });
    input.addEventListener("input", () => ctx.set({ indices: { ...ctx.state.indices, [index]: Number(input.value) } }));
    return h("label", { class: classes("field") }, index, input, h("output"));
  }

  function factor(index) {
    return /^[\w%.]+$/.test(index) ? index : `(${index})`;
  }

  function move() {
    const { steps, bits } = chosen.place;
    const varying = steps.filter((step) => step.index);
    const fixed = steps.reduce((total, step) => total + (step.index ? 0 : step.offset), 0);
    const terms = [...varying.map((step) => `${step.offset / 8} × ${factor(step.index)}`), ...(fixed >= 8 ? [Math.floor(fixed / 8)] : [])];
    sum.replaceChildren(`offset = ${varying.length ? `${terms.join(" + ")} = ` : ""}${position(start())}`, div("aside", `${amount(bits)} from there`));
    for (const input of formula.querySelectorAll("input")) {
      input.nextSibling.textContent = input.value = valueOf({ index: input.getAttribute("aria-label") });
    }
    draw(true);
  }

  function draw(reveal) {
    const { variable, place } = chosen;
    const root = shapes[variable.shape];
    const width = rowWidth(shapes, root);
    const [rows, lit] = [Math.ceil(root.bits / width), start()];
    const litRow = Math.floor(lit / width);
    if (reveal && !(litRow >= firstRow && litRow < firstRow + ROWS)) firstRow = litRow - (litRow % ROWS);
    firstRow = clamp(firstRow, 0, Math.max(0, rows - ROWS));
    const [from, to] = [firstRow * width, Math.min(root.bits, (firstRow + ROWS) * width)];
    const pieces = piecesIn(shapes, root, from, to);
    const lanes = Math.min(LANES, Math.max(0, ...pieces.map((piece) => (piece.isLeaf ? 0 : piece.steps.length))));

    function box(piece, left) {
      const [a, b] = [Math.max(piece.start, left), Math.min(piece.start + piece.bits, left + width)];
      if (a >= b || (!piece.isLeaf && piece.steps.length > lanes)) return null;
      const isLit = piece.start >= lit && piece.start + piece.bits <= lit + place.bits && (piece.isLeaf || piece.steps.length >= place.steps.length);
      const kind = !piece.shape ? "memory-padding" : piece.isLeaf ? "memory-scalar" : "memory-span";
      const state = isLit ? "memory-chosen" : piece.isLeaf && canReach(place, piece.start) && "memory-possible";
      const own = spot(variable, piece.steps, piece.bits);
      const label = piece.steps.slice(piece.isLeaf ? Math.min(lanes, piece.steps.length - 1) : -1).map((step) => step.text).join("");
      return h("span", {
        class: classes(kind, state),
        style: `left: ${((a - left) / width) * 100}%; width: ${((b - a) / width) * 100}%; --lane: ${clamp(piece.steps.length - (piece.shape ? 1 : 0), 0, lanes)}`,
        title: `${piece.shape ? `${own.text}: ${piece.steps.at(-1)?.type ?? root.name}` : "padding"}, ${amount(piece.bits)} at ${position(piece.start)}`,
        onclick: () => piece.shape && choose({ variable, place: own }),
        "data-label": piece.shape && label,
      });
    }

    const row = (label, name, ...content) => div("memory-row", h("span", { class: classes("aside") }, label), div(name, ...content));
    const turn = (by) => () => ((firstRow += by * ROWS), draw(false));
    const paging = rows > ROWS ? [`bytes ${from / 8} to ${to / 8 - 1}`, button("↑", "Earlier bytes", turn(-1)), button("↓", "Later bytes", turn(1))] : [];
    const drawn = Array.from({ length: Math.ceil((to - from) / width) }, (_, n) => from + n * width);
    bytes.style.cssText = `--lanes: ${lanes}; --bytes: ${Math.ceil(width / 8)}`;
    bytes.replaceChildren(
      div("memory-caption", `${variable.name}: ${amount(root.bits)}, aligned to ${root.align}`, div("gap"), paging),
      row("", "memory-ruler", Array.from({ length: Math.min(width, root.bits) / 8 }, (_, n) => h("span", {}, `+${n}`))),
      ...drawn.map((left) => row(String(left / 8), "memory-track", pieces.map((piece) => box(piece, left)))),
      div("memory-legend", h("i", { class: classes("memory-chosen") }), "the place", indices.size ? [h("i", { class: classes("memory-possible") }), "at other indices"] : null, h("i", { class: classes("memory-padding") }), "padding"),
      key,
    );
    writeLabels();
  }

  // A label that its box is too narrow for is set smaller. Failing that, a letter refers to the key below.
  function writeLabels() {
    if (!bytes.clientWidth) return;
    const boxes = [...bytes.querySelectorAll("[data-label]")].map((box) => [box, box.clientWidth - 3]);
    const letters = new Map();
    for (const [box, room] of boxes) {
      const { label } = box.dataset;
      const isSmall = label.length * LETTER > room;
      let text = isSmall ? label.replace(/^\.|^\[(\d+)\]$/, "$1") : label;
      if (isSmall && text.length * SMALL_LETTER > room) {
        text = /^\d+$/.test(text) ? "" : (letters.get(label) ?? letters.set(label, lettered(letters.size)).get(label));
      }
      box.textContent = text;
      box.classList.toggle("irnb-memory-small", isSmall);
    }
    key.replaceChildren(...[...letters].map(([label, letter]) => h("span", {}, h("b", {}, letter), ` ${label}`)));
  }

  ctx.on(element, "state", (changed) => (changed.includes("place") ? show() : changed.includes("indices") && move()));
  show();
  new ResizeObserver(() => requestAnimationFrame(writeLabels)).observe(element);
}
