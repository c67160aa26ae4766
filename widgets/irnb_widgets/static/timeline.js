// Steps in a row, each with a bar for its size. The chosen one is an entry of the view's state.

import { button, clamp, classes, div, h, keys } from "./dom.js";

const MARKS = { good: "✓", bad: "✗", unsure: "?" };

export default function timeline(element, first, ctx) {
  const strip = div("strip");
  const caption = h("span", { class: classes("summary"), role: "status" });
  const slider = h("input", { type: "range", min: 0, "aria-label": "Step", oninput: () => go(Number(slider.value)) });
  let data;
  element.append(strip, div("transport",
    button("‹", "Previous change", () => skip(-1)), slider, button("›", "Next change", () => skip(1)), caption));

  const current = () => clamp(ctx.state[data.name] ?? 0, 0, data.steps.length - 1);

  function go(wanted) {
    const index = clamp(wanted, 0, data.steps.length - 1);
    ctx.set({ [data.name]: index, ...data.steps[index].sets });
  }

  function skip(by) {
    let index = current() + by;
    while (data.steps[index]?.idle) index += by;
    go(index);
  }

  function mark() {
    const step = data.steps[current()];
    [...strip.children].forEach((stop, n) => stop.setAttribute("aria-current", n === current()));
    const { offsetTop, offsetHeight } = strip.children[current()];
    strip.scrollTop = clamp(strip.scrollTop, offsetTop + offsetHeight - strip.clientHeight, offsetTop);
    slider.value = current();
    slider.setAttribute("aria-valuetext", step.name);
    caption.title = [step.name, step.caption, step.help].filter(Boolean).join("\n");
    caption.replaceChildren(h("b", {}, step.name), ` ${step.caption ?? ""}`);
  }

  function update(next) {
    data = next;
    const most = Math.max(1, ...data.steps.map((step) => step.size ?? 0));
    slider.max = data.steps.length - 1;
    strip.replaceChildren(...data.steps.map((step, n) => h("button", {
      class: classes("stop", step.idle && "idle", step.verdict), type: "button", tabindex: -1,
      title: [step.name, step.caption].filter(Boolean).join(": "), "aria-label": step.name,
      onclick: () => (go(n), slider.focus({ preventScroll: true })),
    }, h("i", { style: `height: ${2 + (14 * (step.size ?? 0)) / most}px` }), h("span", {}, MARKS[step.verdict], step.name))));
    mark();
  }

  element.addEventListener("keydown", keys({ ArrowLeft: () => go(current() - 1), ArrowRight: () => go(current() + 1) }));
  ctx.on(element, "step", skip);
  ctx.on(element, "state", (changed) => changed.includes(data.name) && mark());
  update(first);
  return { update };
}
