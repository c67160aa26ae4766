// A grid of cells, each shaded by its heat and labelled, so that colour is never the only sign.

import { clamp, classes, h, keys } from "./dom.js";
import { link } from "./links.js";

export default function heatmap(element, { rows, columns, cells, label, dense }, ctx) {
  const heading = (text, role) => h("span", { class: classes("axis"), role, title: text }, text);
  const tile = (cell) => link(h("span", { class: classes("tile"), role: "gridcell", title: cell.title, style: `--heat: ${cell.heat}` }, cell.text), cell);
  const line = (...children) => h("div", { role: "row", style: "display: contents" }, ...children);
  const width = Math.max(0, ...cells.map((row) => row.length));
  const style = `grid-template-columns: auto repeat(${width}, ${dense ? "minmax(7px, 9px)" : "minmax(min-content, 5em)"})`;
  const grid = h("div", { class: classes("tiles", dense && "dense"), role: "grid", tabindex: 0, "aria-label": label ?? "heat map", style },
    columns.length ? line(heading(""), columns.map((name) => heading(name, "columnheader"))) : null,
    cells.map((row, y) => line(heading(rows[y] ?? "", "rowheader"), row.map(tile))));
  element.append(grid);

  function move(dx, dy) {
    const isHere = (cell) => cell.key === ctx.selected?.key;
    const y = cells.findIndex((row) => row.some(isHere));
    const row = cells[y < 0 ? 0 : clamp(y + dy, 0, cells.length - 1)];
    ctx.select(row?.[y < 0 ? 0 : clamp(cells[y].findIndex(isHere) + dx, 0, row.length - 1)], element);
  }

  grid.addEventListener("keydown", keys({
    ArrowLeft: () => move(-1, 0), ArrowRight: () => move(1, 0), ArrowUp: () => move(0, -1), ArrowDown: () => move(0, 1),
  }));
  ctx.on(element, "find", (key) => cells.flat().find((cell) => cell.key === key));
}
