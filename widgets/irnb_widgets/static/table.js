// A table. In a small one, long cells wrap. Past a few hundred rows, all are equally tall, and only
// those in sight are in the document.

import { tokens } from "./code.js";
import { claim, clamp, classes, div, h, keys } from "./dom.js";
import { link, related } from "./links.js";

const ROW = 20;
const GAP = 2; // above the first row
const ALL_SHOWN = 200;
const TALLEST = 420;
const MAX_WIDTH = 90;
const MAX_SHARE = 44; // letters: beside code, a longer sentence wraps
const NARROW = 52; // letters: any pane has room for so many
const CODE = ["ir", "asm", "source"];
const MARKS = { added: "+", removed: "−", changed: "~", good: "✓", bad: "✗", current: "▸" };

// A cell is text, or has `text` and a `kind`, `note` or `title`. In a chart it is a list of bars.
const textOf = (cell) => (typeof cell === "string" ? cell : Array.isArray(cell) ? "" : [cell?.text, cell?.note].join(" "));
const isHeading = (row) => row.kind?.includes("heading");
const isEdited = (row) => /added|removed/.test(row.kind);

export default function table(element, first, ctx) {
  const head = h("div", { class: classes("row head"), role: "row" });
  const body = h("div", { class: classes("rows"), role: "rowgroup" });
  const scroller = h("div", { class: classes("scroll"), role: "grid", tabindex: 0 }, head, body);
  const folded = new Set();
  let data, rows, columns, known, cursor, window_;
  element.append(scroller);

  const isSmall = () => rows.length <= ALL_SHOWN;
  const topOf = (index) => (isSmall() ? (body.children[index]?.offsetTop ?? (index > 0) * body.offsetHeight) : index * ROW);

  function arrange() {
    columns = data.columns.map((column, index) => ({ ...column, index })).filter((c) => !c.when || ctx.state[c.when]);
    const wanted = (ctx.state[data.filter] ?? "").toLowerCase();
    let hidden = false;
    rows = data.rows.filter((row) => {
      if (isHeading(row)) hidden = folded.has(row.key);
      if (wanted) return columns.some((c) => textOf(row.cells[c.index]).toLowerCase().includes(wanted));
      return isHeading(row) || !hidden;
    });
    const widths = columns.map((column, n) => {
      if (column.style === "bars") return "minmax(30ch, 1fr)";
      const fits = (most, row) => (spans(row) ? most : Math.max(most, ...textOf(row.cells[column.index]).split("\n").map((line) => line.length)));
      const letters = Math.min(MAX_WIDTH, data.rows.reduce(fits, column.name.length)) + 2.5;
      const share = CODE.includes(column.style) ? letters : Math.min(letters, MAX_SHARE);
      if (column.least) return `minmax(${Math.min(column.least, letters)}ch, ${share}fr)`;
      const width = `${letters}ch`;
      const isLastText = n === columns.length - 1 && column.style !== "number";
      const grows = column.grows || (isLastText && !columns.some((c) => c.grows || c.least || c.style === "bars"));
      return grows ? `minmax(${width}, 1fr)` : width;
    });
    const least = widths.reduce((sum, width) => sum + Number(width.match(/[\d.]+/)[0]), 2.5);
    scroller.style.setProperty("--columns", `2.5ch ${widths.join(" ")}`);
    scroller.style.setProperty("--least", `${least}ch`);
    claim(element, `calc(${least > NARROW ? least + 1 : 0} * var(--letter))`);
    scroller.setAttribute("aria-rowcount", rows.length);
    head.hidden = !columns.some((column) => column.name || column.bars);
    head.replaceChildren(h("span"), ...columns.map((c) => drawCell(c.bars ?? c.name, { ...c, least: 0, style: c.bars ? "bars" : c.style === "number" && c.style }, {}, "columnheader")));
    body.classList.toggle("irnb-flowing", isSmall());
    body.style.height = isSmall() ? "" : `${rows.length * ROW}px`;
    window_ = null;
    draw();
  }

  // A row with one cell runs across all the columns.
  function spans(row) {
    return row.cells.length === 1 && data.columns.length > 1;
  }

  function drawBar({ from, to, text, kind, title, ...item }) {
    const style = `left: ${from * 100}%; width: ${(to - from) * 100}%`;
    return link(h("span", { class: classes("bar", kind), style, title: title ?? text }, h("span", {}, text)), item);
  }

  function drawCell(cell = "", column, row, role = "gridcell") {
    const attributes = { class: classes("cell", column.style && `as-${column.style}`, column.least && "wraps", cell.kind), role };
    if (Array.isArray(cell)) return h("span", attributes, cell.map(drawBar));
    const text = cell.text ?? cell;
    const coloured = (line) => tokens(line, cell.kind !== "plain" && column.style, (...args) => h("span", ...args), (key) => known.has(key), row);
    const parts = column.lines ? text.split("\n").map((line) => div("one-line", coloured(line))) : coloured(text);
    const note = cell.note && h("span", { class: classes("aside") }, ` ${cell.note}`);
    const hang = column.least && CODE.includes(column.style) && !column.lines && `--hang: ${Math.min(text.search(/\S|$/), 12) + 2}ch`;
    return h("span", { ...attributes, style: hang || null, title: cell.title ?? column.title ?? (text.length > (column.least || MAX_WIDTH) && text.trim()) }, parts, note);
  }

  function drawRow(row, index) {
    const mark = h("span", { class: classes("mark") }, row.kind?.split(" ").map((kind) => MARKS[kind]));
    if (isHeading(row) && row.key) {
      mark.append(folded.has(row.key) ? "▸" : "▾");
      mark.addEventListener("click", (event) => (event.preventDefault(), fold(row)));
    }
    const cells = spans(row) ? [drawCell({ ...(row.cells[0].text ? row.cells[0] : { text: row.cells[0] }), kind: "wide" }, data.columns[0], row)] : columns.map((c) => drawCell(row.cells[c.index], c, row));
    const style = `top: ${index * ROW}px; --heat: ${row.heat ?? 0}`;
    const made = h("div", { class: classes("row", row.kind, row.set?.open && "leads"), role: "row", style, title: row.title, "aria-rowindex": index + 1 }, mark, cells);
    made.addEventListener("pointerdown", () => ((cursor = index), markCursor()));
    return link(made, row);
  }

  function draw() {
    const top = Math.floor(scroller.scrollTop / ROW / 10) * 10;
    const [from, to] = isSmall() ? [0, rows.length] : [Math.max(0, top - 10), top + 50];
    if (window_ === from) return;
    window_ = from;
    body.replaceChildren(...rows.slice(from, to).map((row, n) => drawRow(row, from + n)));
    if (!rows.length) body.append(div("aside nothing", data.rows.length ? "Nothing matches." : "Nothing here."));
    ctx.paint(body);
  }

  function fold(row) {
    if (!row || !isHeading(row)) return;
    if (!folded.delete(row.key)) folded.add(row.key);
    arrange();
  }

  function indexOf(item) {
    if (!item) return -1;
    const isPart = (row) => !isHeading(row) && row.links?.includes(item.key);
    const tests = [(row) => row.key === item.key, (row) => isPart(row) && row.key === ctx.revealed, (row) => isPart(row) && isEdited(row), isPart, (row) => related(item, row)];
    for (const test of tests) {
      const index = rows.findIndex(test);
      if (index >= 0) return index;
    }
    return -1;
  }

  function reveal(index, margin = 2) {
    if (index < 0) return;
    const room = (scroller.clientHeight || 15 * ROW) - head.offsetHeight - GAP;
    if (topOf(index) < scroller.scrollTop) scroller.scrollTop = topOf(index - margin);
    else if (topOf(index + 1) > scroller.scrollTop + room) scroller.scrollTop = topOf(index + 1 + margin) - room;
    draw();
  }

  function move(by) {
    if (!rows.length) return;
    cursor = clamp((cursor ?? -1) + by, 0, rows.length - 1);
    reveal(cursor, 0);
    if (rows[cursor].key || !rows[cursor].set) ctx.select(rows[cursor], element);
    markCursor();
  }

  // A row that only leads somewhere cannot be selected, but it shows that it is the one.
  function markCursor() {
    const leads = rows[cursor].set && !rows[cursor].key;
    for (const each of body.children) each.classList.toggle("irnb-cursor", Boolean(leads) && each.ariaRowIndex === `${cursor + 1}`);
  }

  // A view may be built before it is on the page, where nothing can scroll yet.
  function goToStart() {
    const observer = new ResizeObserver(() => {
      if (!scroller.clientHeight) return;
      observer.disconnect();
      scroller.scrollTop = topOf(Math.max(0, data.start - 1));
      if (ctx.selected && !rows[indexOf(ctx.selected)]?.set) reveal(indexOf(ctx.selected));
    });
    observer.observe(scroller);
  }

  function update(next) {
    const isSame = data && data.subject === next.subject;
    const before = isSame ? indexOf(ctx.selected) : -1;
    const offset = before < 0 ? 0 : topOf(before) - scroller.scrollTop;
    const hasNewStart = next.start !== undefined && !(isSame && next.start === data.start);
    data = next;
    known = new Map(data.rows.toReversed().map((row) => [row.key, row]));
    scroller.setAttribute("aria-label", data.label ?? "table");
    if (!isSame) folded.clear();
    scroller.style.minHeight = isSame ? `${Math.min(scroller.offsetHeight, TALLEST)}px` : ""; // what is below stays put
    arrange();
    const after = indexOf(ctx.selected);
    cursor = after >= 0 ? after : null;
    if (before >= 0 && after >= 0) scroller.scrollTop = topOf(after) - offset;
    else if (!isSame) scroller.scrollTop = 0;
    if (before < 0 || (after >= 0 && (isEdited(rows[after]) || rows[after].key === ctx.revealed))) reveal(after >= 0 ? after : (data.reveal ?? -1), 4);
    // A selected row holds the table still, unless it is one that leads elsewhere.
    const isHeld = rows.some((row) => !row.set && (related(ctx.selected, row) || Object.values(row.names ?? {}).includes(ctx.selected?.key)));
    if (hasNewStart && !isHeld) goToStart();
    draw();
  }

  scroller.addEventListener("scroll", draw);
  scroller.addEventListener("keydown", keys({
    ArrowDown: () => move(1), ArrowUp: () => move(-1), PageDown: () => move(15), PageUp: () => move(-15),
    Home: () => move(-rows.length), End: () => move(rows.length),
    Enter: () => (rows[cursor]?.set ? ctx.set(rows[cursor].set) : fold(rows[cursor])),
  }));
  ctx.on(element, "find", (key) => known.get(key));
  ctx.on(element, "state", (changed) => {
    if (changed.some((name) => name === data.filter || data.columns.some((c) => c.when === name))) arrange();
  });
  ctx.on(element, "select", (item, origin) => {
    if (element.contains(origin)) return;
    const index = indexOf(item);
    if (index >= 0) reveal((cursor = index));
  });
  update(first);
  return { update };
}
