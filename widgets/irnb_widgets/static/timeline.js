// Steps in a row, each with a bar for its size. The chosen one is an entry of the view's state.
// Neighbours of one `phase` share its name, and their own are listed while the chosen step is among them.

import { button, clamp, classes, div, h, keys } from "./dom.js";

const MARKS = { good: "✓", bad: "✗", unsure: "?" };
const HINT = "Click a phase to step through its passes.";

export default function timeline(element, first, ctx) {
  const [strip, passes] = [div("strip"), div("phase-passes")];
  const caption = h("span", { class: classes("summary"), role: "status" });
  const lacking = h("span", { class: classes("aside") }, "Faded steps need the kernel.");
  const slider = h("input", { type: "range", min: 0, "aria-label": "Step", oninput: () => go(Number(slider.value)) });
  let data, stops, phases;
  element.append(strip, passes, div("transport",
    button("‹", "Previous change", () => skip(-1)), slider, button("›", "Next change", () => skip(1)), caption, lacking));

  const current = () => clamp(ctx.state[data.name] ?? 0, 0, data.steps.length - 1);
  const stateAt = (index) => ({ [data.name]: index, ...data.steps[index].sets });
  const isOffered = (index) => index === current() || ctx.offers(stateAt(index));

  // A step that cannot be shown is passed over.
  function go(wanted) {
    let index = clamp(wanted, 0, data.steps.length - 1);
    const by = Math.sign(index - current());
    while (data.steps[index] && !isOffered(index)) index += by;
    if (data.steps[index]) ctx.set(stateAt(index));
    slider.value = current();
  }

  function skip(by) {
    let index = current() + by;
    while (data.steps[index] && (data.steps[index].idle || !isOffered(index))) index += by;
    go(index);
  }

  const jump = (index) => (go(index), slider.focus({ preventScroll: true }));

  function drawStop(step, n, most) {
    return h("button", {
      class: classes("stop", step.idle && "idle", step.verdict), type: "button", tabindex: -1,
      title: [step.name, step.caption].filter(Boolean).join(": "), "aria-label": step.name, onclick: () => jump(n),
    }, h("i", { style: `height: ${2 + (14 * (step.size ?? 0)) / most}px` }), !step.phase && h("span", {}, MARKS[step.verdict], step.name));
  }

  function drawPhase(phase) {
    const { name, indices } = phase;
    if (!name) return indices.map((n) => stops[n]);
    const verdict = ["bad", "unsure"].find((kind) => indices.some((n) => data.steps[n].verdict === kind));
    const enter = () => jump(indices.find((n) => !data.steps[n].idle && isOffered(n)) ?? indices.find(isOffered) ?? current());
    phase.label = h("button", { class: classes("phase-name", verdict), type: "button", tabindex: -1, onclick: enter }, MARKS[verdict], name);
    return div("phase", div("phase-bars", indices.map((n) => stops[n])), phase.label);
  }

  function drawPass(n) {
    const { name, verdict, help, idle } = data.steps[n];
    const attributes = { class: classes("button pass", verdict, idle && "idle"), type: "button", tabindex: -1, title: help, "aria-current": String(n === current()) };
    return h("button", { ...attributes, disabled: !isOffered(n) && "", onclick: () => jump(n) }, MARKS[verdict], name);
  }

  function mark() {
    const [index, step] = [current(), data.steps[current()]];
    stops.forEach((stop, n) => {
      stop.setAttribute("aria-current", n === index);
      stop.disabled = !isOffered(n);
    });
    lacking.hidden = !stops.some((stop) => stop.disabled);
    for (const { label, indices } of phases.filter(({ name }) => name)) {
      label.setAttribute("aria-current", indices.includes(index));
      label.disabled = indices.every((n) => stops[n].disabled);
    }
    const { name, indices } = phases.find((phase) => phase.indices.includes(index));
    passes.replaceChildren(...(name ? indices.filter((n) => !data.steps[n].idle || n === index).map(drawPass) : [HINT]));
    const { offsetTop, offsetHeight } = stops[index];
    strip.scrollTop = clamp(strip.scrollTop, offsetTop + offsetHeight - strip.clientHeight, offsetTop);
    slider.value = index;
    slider.setAttribute("aria-valuetext", step.name);
    caption.title = [step.name, step.caption, step.help].filter(Boolean).join("\n");
    caption.replaceChildren(h("b", {}, step.name), ` ${step.caption ?? ""}`);
  }

  function update(next) {
    data = next;
    const most = Math.max(1, ...data.steps.map((step) => step.size ?? 0));
    slider.max = data.steps.length - 1;
    stops = data.steps.map((step, n) => drawStop(step, n, most));
    phases = [];
    data.steps.forEach(({ phase: name }, n) => (n && phases.at(-1).name === name ? phases.at(-1).indices.push(n) : phases.push({ name, indices: [n] })));
    passes.hidden = !phases.some(({ name }) => name);
    strip.replaceChildren(...phases.flatMap(drawPhase));
    mark();
    if (!ctx.live) queueMicrotask(mark); // by then the panes are there, and can say what they lack
  }

  element.addEventListener("keydown", keys({ ArrowLeft: () => go(current() - 1), ArrowRight: () => go(current() + 1) }));
  ctx.on(element, "step", skip);
  ctx.on(element, "state", (changed) => (ctx.live ? changed.includes(data.name) && mark() : queueMicrotask(mark)));
  update(first);
  return { update };
}
