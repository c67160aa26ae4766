// Code beside the state of a run. The place in the run, the breakpoints and the open variables are
// kept here, and Python is asked for each new moment.

import { button, classes, div, h, keys } from "./dom.js";
import { itemAt } from "./links.js";

export default function debuggerView(element, first, ctx) {
  const actions = {
    restart: button("↺ Restart", "Restart (r)", () => act("restart")),
    back: button("‹ Back", "Step back (←)", () => act("back")),
    step: button("Step ›", "Step (→)", () => act("step")),
    into: button("↓ Into", "Go into the call (i)", () => act("into")),
    out: button("↑ Out", "Run until the function returns (o)", () => act("out")),
    continue: button("Continue »", "Run to a breakpoint (c)", () => act("continue")),
  };
  const status = h("span", { class: classes("aside gap"), role: "status" });
  const [ending, code, values, output] = [div("slot"), div("slot code-of-run"), div("slot values-of-run"), div("slot output-of-run")];
  const breakpoints = new Map(); // by `space`, since an instruction's place means nothing in other code
  const toggled = new Set(); // the paths of the variables that were opened or closed
  let data, listing, earlier = new Map(), queue = Promise.resolve(), waiting = 0;
  element.append(div("titlebar", ...Object.values(actions), status), ending, div("run", code, values), output);

  const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
  const pointOf = (row) => JSON.stringify([listing.subject, row.place]);
  const isCurrent = (row) => same([listing.subject, row.place], data.point);
  const viewOf = (row) => `${row.path} ${row.cells[0].text}`; // an open row reads differently from a closed one
  const marks = () => breakpoints.get(data.space) ?? breakpoints.set(data.space, new Set()).get(data.space);

  // `data.start` is the place to scroll to, if it is not the current one.
  function drawCode() {
    const dot = { text: "●", kind: "bad", title: "Breakpoint" };
    const rows = listing.rows.map((row) => (row.place === undefined ? row : {
      ...row, kind: isCurrent(row) ? "current" : row.kind, cells: [marks().has(pointOf(row)) ? dot : "", ...row.cells.slice(1)],
    }));
    const start = data.start ? Math.max(0, rows.findIndex((row) => Number(row.cells[1]) >= data.start)) : undefined;
    ctx.mount(code, { ...listing, rows, start });
    return rows.find(isCurrent);
  }

  // A variable is marked if it had another value at the moment shown before.
  function marked(table) {
    const rows = table.rows.map((row) => {
      const [name, value, ...rest] = row.cells, was = earlier.get(viewOf(row));
      if (was === undefined || was === value.text || value.kind) return row;
      return { ...row, kind: "changed", cells: [name, { ...value, kind: "strong", title: `was ${was}` }, ...rest] };
    });
    return { ...table, rows };
  }

  function show(next) {
    if (next.executed !== data?.executed || !same(next.choice, data?.choice)) {
      const rows = same(next.choice, data?.choice) ? (data.variables?.rows ?? []) : [];
      earlier = new Map(rows.filter((row) => row.cells[2]).map((row) => [viewOf(row), row.cells[1].text]));
    }
    data = next;
    listing = next.code ?? listing;
    status.textContent = status.title = ctx.live ? next.text : `${next.text} · run the cell to step`;
    // A button that is not disabled keeps the focus, so that the keys go on working.
    for (const [name, each] of Object.entries(actions)) {
      each.setAttribute("aria-disabled", Boolean(!ctx.live || (["restart", "back"].includes(name) ? next.starts : next.ending)));
    }
    actions.into.hidden = actions.out.hidden = !next.variables;
    element.classList.toggle("irnb-by-line", Boolean(next.variables));
    ending.hidden = !next.ending;
    ctx.mount(ending, { type: "note", text: `${next.trapped ? "✗" : "✓"} ${next.ending}`, kind: next.trapped ? "bad" : "good" });
    ctx.mount(values, { type: "group", items: next.variables ? [marked(next.variables), ...next.values] : next.values });
    output.hidden = !next.output;
    if (next.output) ctx.mount(output, next.output);
    return drawCode();
  }

  // One request at a time, each from the moment that the one before reached.
  function act(action, changes = {}) {
    if (!ctx.live || waiting > 8 || actions[action]?.hidden) return;
    waiting += 1;
    element.setAttribute("aria-busy", "true");
    queue = queue.then(async () => {
      const { choice, by, executed } = data;
      const points = [...marks()].map((point) => JSON.parse(point));
      const where = { choice, by, executed, function: data.function, listed: listing.subject };
      const request = { pane: "debugger", action, ...where, breakpoints: points, toggled: [...toggled], ...changes };
      const next = await ctx.ask(request).catch((error) => ({ text: error.message }));
      if (--waiting === 0) element.removeAttribute("aria-busy");
      if (!same(choice, data.choice)) return;
      if (next.type !== "debugger") return void (status.textContent = next.text);
      const moves = action in actions;
      if (moves) ctx.select(null); // or the tables would hold on to the old place
      const current = show(next);
      if (!moves) return;
      ctx.set({ function: next.function });
      ctx.select(current);
    });
  }

  function toggle(row) {
    if (row?.place === undefined) return;
    if (!marks().delete(pointOf(row))) marks().add(pointOf(row));
    drawCode();
  }

  function unfold(row, event) {
    if (!row?.unfolds) return;
    event.preventDefault();
    event.stopPropagation();
    if (!toggled.delete(row.path)) toggled.add(row.path);
    act("unfold");
  }

  // The explorer sends the start of a run whenever its function or a choice changes.
  function update(next) {
    if (!data || !same(next.choice, data.choice) || (data.starts && !toggled.size)) show(next);
    else if (next.by !== data.by) act("look", { by: next.by, function: next.function, listed: null, breakpoints: [] });
    else if (next.function !== data.function) act("look", { function: next.function });
  }

  code.addEventListener("click", (event) => {
    if (!event.target.closest(".irnb-mark, .irnb-mark + .irnb-cell, .irnb-as-number")) return;
    event.preventDefault();
    toggle(itemAt(event.target));
  });
  values.addEventListener("click", (event) => unfold(itemAt(event.target), event));
  values.addEventListener("keydown", (event) => event.key === "Enter" && unfold(ctx.selected, event), { capture: true });
  element.addEventListener("keydown", keys({
    ArrowRight: () => act("step"), ArrowLeft: () => act("back"), c: () => act("continue"), r: () => act("restart"),
    i: () => act("into"), o: () => act("out"),
    b: () => toggle(listing.rows.find((row) => row.key && row.key === ctx.selected?.key)),
  }));
  update(first);
  return { update };
}
