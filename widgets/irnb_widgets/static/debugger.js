// Code beside the state of a run. The place in the run and the breakpoints are kept here, and
// Python is asked for each new moment.

import { button, classes, div, h, keys } from "./dom.js";
import { itemAt } from "./links.js";

export default function debuggerView(element, first, ctx) {
  const actions = {
    restart: button("↺ Restart", "Restart (r)", () => act("restart")),
    back: button("‹ Back", "Step back (←)", () => act("back")),
    step: button("Step ›", "Step (→)", () => act("step")),
    continue: button("Continue »", "Run to a breakpoint (c)", () => act("continue")),
  };
  const status = h("span", { class: classes("aside gap"), role: "status" });
  const [ending, code, values, output] = [div("slot"), div("slot code-of-run"), div("slot values-of-run"), div("slot output-of-run")];
  const breakpoints = new Map(); // by engine and step, since places mean nothing in other code
  let data, listing, queue = Promise.resolve(), waiting = 0;
  element.append(div("titlebar", ...Object.values(actions), status), ending, div("run", code, values), output);

  const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
  const pointOf = (row) => JSON.stringify([data.function, row.place]);
  const isCurrent = (row) => same([data.function, row.place], data.point);

  function marks() {
    const { run, ...code } = data.choice;
    const key = JSON.stringify(code);
    return breakpoints.get(key) ?? breakpoints.set(key, new Set()).get(key);
  }

  function drawCode() {
    const dot = { text: "●", kind: "bad", title: "Breakpoint" };
    const rows = listing.rows.map((row) => (row.place === undefined ? row : {
      ...row, kind: isCurrent(row) ? "current" : row.kind, cells: [marks().has(pointOf(row)) ? dot : "", ...row.cells.slice(1)],
    }));
    ctx.mount(code, { ...listing, rows });
    return rows.find(isCurrent);
  }

  function show(next) {
    data = next;
    listing = next.code ?? listing;
    status.textContent = status.title = ctx.live ? next.text : `${next.text} · run the cell to step`;
    // A button that is not disabled keeps the focus, so that the keys go on working.
    const idle = { restart: !next.executed, back: !next.executed, step: next.ending, continue: next.ending };
    for (const [name, each] of Object.entries(actions)) each.setAttribute("aria-disabled", Boolean(idle[name] || !ctx.live));
    ending.hidden = !next.ending;
    ctx.mount(ending, { type: "note", text: `${next.trapped ? "✗" : "✓"} ${next.ending}`, kind: next.trapped ? "bad" : "good" });
    ctx.mount(values, { type: "group", items: next.values });
    output.hidden = !next.output;
    if (next.output) ctx.mount(output, next.output);
    return drawCode();
  }

  // One request at a time, each from the moment that the one before reached.
  function act(action, name) {
    if (!ctx.live || waiting > 8) return;
    waiting += 1;
    element.setAttribute("aria-busy", "true");
    queue = queue.then(async () => {
      const { choice, executed } = data;
      const points = [...marks()].map((point) => JSON.parse(point));
      const request = { pane: "debugger", action, choice, executed, function: name, listed: data.function, breakpoints: points };
      const next = await ctx.ask(request).catch((error) => ({ text: error.message }));
      if (--waiting === 0) element.removeAttribute("aria-busy");
      if (!same(choice, data.choice)) return;
      if (next.type !== "debugger") return void (status.textContent = next.text);
      if (action !== "look") ctx.select(null); // or the tables would hold on to the old place
      const current = show(next);
      if (action === "look") return;
      ctx.set({ function: next.function });
      ctx.select(current);
    });
  }

  function toggle(row) {
    if (row?.place === undefined) return;
    if (!marks().delete(pointOf(row))) marks().add(pointOf(row));
    drawCode();
  }

  // The explorer sends the start of a run whenever its function or a choice changes.
  function update(next) {
    if (!data || !same(next.choice, data.choice) || !data.executed) show(next);
    else if (next.function !== data.function) act("look", next.function);
  }

  code.addEventListener("click", (event) => {
    if (!event.target.closest(".irnb-mark, .irnb-mark + .irnb-cell")) return;
    event.preventDefault();
    toggle(itemAt(event.target));
  });
  element.addEventListener("keydown", keys({
    ArrowRight: () => act("step"), ArrowLeft: () => act("back"), c: () => act("continue"), r: () => act("restart"),
    b: () => toggle(listing.rows.find((row) => row.key && row.key === ctx.selected?.key)),
  }));
  update(first);
  return { update };
}
