// A graph that Python has laid out: drag or scroll to pan, ctrl-wheel to zoom, arrows to walk.

import { tokens } from "./code.js";
import { button, claim, clamp, classes, div, h, keys, svg } from "./dom.js";
import { link, related } from "./links.js";

const MARGIN = 10;
const TALLEST = 540;
const LEGIBLE = 0.92; // the scale at which the text is 11 pixels high
const SMALLEST = 0.84; // the scale down to which it shrinks to keep its whole width in sight

export default function graph(element, first, ctx) {
  const scene = svg("g");
  const canvas = svg("svg", { class: classes("canvas"), tabindex: 0, role: "application" }, scene);
  const caption = h("span", { class: classes("caption") });
  const view = { x: 0, y: 0, scale: 1 };
  let data, isMoved, drag;
  element.append(canvas, caption, div("zoom",
    button("−", "Zoom out", () => zoom(0.8)), button("+", "Zoom in", () => zoom(1.25)), button("fit", "Fit", () => fit())));

  const size = () => [element.clientWidth, element.clientHeight];

  function place(changes, byUser = true) {
    Object.assign(view, changes);
    isMoved = byUser;
    scene.setAttribute("transform", `translate(${view.x} ${view.y}) scale(${view.scale})`);
    const isCropped = data.width * view.scale > size()[0] || data.height * view.scale > size()[1];
    caption.textContent = [data.caption, isCropped && !byUser && "drag for the rest"].filter(Boolean).join(" · ");
  }

  // Left to itself it keeps the text legible, and shows the top of what does not fit.
  function fit(byUser = true) {
    const [width, height] = size();
    if (!width) return;
    const across = (width - 2 * MARGIN) / data.width;
    const whole = Math.min(1, across, (height - 2 * MARGIN) / data.height);
    const scale = byUser ? whole : Math.max(whole, across < SMALLEST ? LEGIBLE : Math.min(across, LEGIBLE));
    const [top] = data.nodes;
    const middle = data.width * scale > width && top ? top.x + top.w / 2 : data.width / 2;
    const x = width / 2 - middle * scale;
    const inside = data.width * scale > width ? clamp(x, width - MARGIN - data.width * scale, MARGIN) : x;
    place({ scale, x: inside, y: Math.max(MARGIN, (height - data.height * scale) / 2) }, byUser);
  }

  function zoom(factor, x = size()[0] / 2, y = size()[1] / 2) {
    const scale = clamp(view.scale * factor, 0.02, 4);
    const ratio = scale / view.scale;
    place({ scale, x: x - (x - view.x) * ratio, y: y - (y - view.y) * ratio });
  }

  function nodeOf(item) {
    if (!item) return undefined;
    const holds = (node) => related(item, node) || node.lines.some((line) => related(item, line));
    return data.nodes.find((node) => node.key === item.key) ?? data.nodes.find(holds);
  }

  function centre(node, onlyIfHidden = false) {
    const [width, height] = size();
    if (!node || !width) return;
    const [left, top] = [view.x + node.x * view.scale, view.y + node.y * view.scale];
    const inSight = left >= 0 && top >= 0 && left + node.w * view.scale <= width && top + node.h * view.scale <= height;
    if (onlyIfHidden && inSight) return;
    place({ x: width / 2 - (node.x + node.w / 2) * view.scale, y: height / 2 - (node.y + node.h / 2) * view.scale });
  }

  function walk(neighbours) {
    const here = nodeOf(ctx.selected);
    const next = here ? neighbours(here, data.nodes.indexOf(here))[0] : data.nodes[0];
    if (!next) return;
    ctx.select(next, element);
    centre(next, true);
  }

  const along = (near, far) => (_, index) => data.edges.filter((edge) => edge[near] === index)
    .sort((a, b) => a.kind.includes("back") - b.kind.includes("back")).map((edge) => data.nodes[edge[far]]);
  const beside = (sign) => (here) => {
    const distance = (node) => Math.abs(node.x - here.x) + 4 * Math.abs(node.y + node.h / 2 - here.y - here.h / 2);
    return data.nodes.filter((node) => sign * (node.x + node.w / 2 - here.x - here.w / 2) > 1).sort((a, b) => distance(a) - distance(b));
  };

  function drawNode(node) {
    const known = (key) => data.nodes.some((other) => other.key === key);
    const code = (text) => tokens(text, data.language, (...args) => svg("tspan", ...args), known);
    const lines = node.lines.map((line, n) => link(svg("g", { class: classes("line", line.kind), transform: `translate(0 ${25 + 16 * n})` },
      svg("rect", { x: 1, width: node.w - 2, height: 16 }), svg("text", { x: 8, y: 12 }, code(line.text))), line));
    const place_ = { transform: `translate(${node.x} ${node.y})`, style: `--heat: ${node.heat ?? 0}` };
    return link(svg("g", { class: classes("node", node.kind), ...place_ },
      node.title && svg("title", {}, node.title),
      svg("rect", { class: classes("box"), width: node.w, height: node.h, rx: node.kind?.includes("round") ? 11 : 4 }),
      lines.length ? svg("path", { class: classes("rule"), d: `M0 22H${node.w}` }) : null,
      svg("text", { class: classes("name"), x: 8, y: 15.5 }, node.kind?.includes("code") ? code(node.label) : node.label),
      node.note && svg("text", { class: classes("small"), x: node.w - 7, y: 15, "text-anchor": "end" }, node.note),
      lines), node);
  }

  function drawEdge(edge) {
    const [start, ...rest] = edge.points;
    const links = [data.nodes[edge.from].key, data.nodes[edge.to].key];
    return link(svg("g", { class: classes("edge", edge.kind) },
      svg("path", { d: `M${start}C${rest.join(" ")}` }), svg("polygon", { points: edge.tip.join(" ") }),
      edge.label && svg("text", { class: classes("small"), x: edge.at[0], y: edge.at[1] + 3, "text-anchor": "middle" }, edge.label)), { links });
  }

  const drawGroup = ({ x, y, w, h: height }) => svg("rect", { class: classes("enclosure"), x, y, width: w, height, rx: 8 });
  const drawTitle = ({ x, y, label }) => svg("text", { class: classes("small cluster"), x: x + 7, y: y + 12 }, label);

  // No more than it fills at the view's width, and a little over the limit if all of it is then legible.
  function wantedHeight() {
    const legible = LEGIBLE * data.height + 2 * MARGIN;
    const most = data.tallest ?? (legible < 1.3 * TALLEST ? Math.max(legible, TALLEST) : TALLEST);
    const filled = `max(${legible}px, ${(100 * data.height) / data.width}cqw + ${2 * MARGIN}px)`;
    return `clamp(110px, min(${data.height + 2 * MARGIN}px, ${filled}), ${most}px)`;
  }

  // One that would have to be panned even in a row of its own may as well stay beside the others.
  function wantedWidth() {
    const width = SMALLEST * data.width + 2 * MARGIN + 2;
    return data.focus ? "0px" : `clamp(0px, (100cqw - ${width}px) * 1000, ${width}px)`;
  }

  // With new data of the same subject, the zoom and the selected node stay where they were.
  function update(next) {
    const isSame = data && data.subject === next.subject;
    const before = isSame && nodeOf(ctx.selected);
    data = next;
    if (!isSame || !(isMoved || before)) element.style.minHeight = wantedHeight();
    if (!isSame) claim(element, wantedWidth());
    canvas.setAttribute("aria-label", `${data.label ?? "graph"}: arrow keys walk it, + and - zoom, f fits, c centres`);
    caption.textContent = data.caption ?? "";
    scene.replaceChildren(...data.groups.map(drawGroup), ...data.edges.map(drawEdge), ...data.groups.map(drawTitle), ...data.nodes.map(drawNode));
    const after = before ? (data.nodes.find((node) => node.key === before.key) ?? nodeOf(ctx.selected)) : nodeOf(ctx.selected);
    if (before && after) {
      place({ x: view.x + (before.x - after.x) * view.scale, y: view.y + (before.y - after.y) * view.scale });
    } else {
      if (!isSame || !isMoved) fit(false);
      centre(after, true);
    }
  }

  canvas.addEventListener("pointerdown", (event) => {
    drag = event.button ? null : { x: event.clientX - view.x, y: event.clientY - view.y, from: [event.clientX, event.clientY] };
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!drag || !event.buttons) return;
    if (!drag.isOn && Math.hypot(event.clientX - drag.from[0], event.clientY - drag.from[1]) < 4) return;
    drag.isOn = true;
    canvas.setPointerCapture(event.pointerId);
    place({ x: event.clientX - drag.x, y: event.clientY - drag.y });
  });
  canvas.addEventListener("click", (event) => {
    if (drag?.isOn) event.preventDefault();
    drag = null;
  });
  // A plain wheel scrolls the notebook, until the user has clicked into the graph.
  canvas.addEventListener("wheel", (event) => {
    const zooms = event.ctrlKey || event.metaKey;
    const overflows = data.height * view.scale > size()[1] || data.width * view.scale > size()[0];
    if (!zooms && !(overflows && canvas.matches(":focus"))) return;
    event.preventDefault();
    const box = canvas.getBoundingClientRect();
    if (zooms) zoom(Math.exp(-clamp(event.deltaY, -60, 60) / 250), event.clientX - box.left, event.clientY - box.top);
    else place({ x: view.x - event.deltaX, y: view.y - event.deltaY });
  }, { passive: false });
  canvas.addEventListener("keydown", keys({
    ArrowDown: () => walk(along("from", "to")), ArrowUp: () => walk(along("to", "from")),
    ArrowLeft: () => walk(beside(-1)), ArrowRight: () => walk(beside(1)),
    "+": () => zoom(1.25), "=": () => zoom(1.25), "-": () => zoom(0.8), f: () => fit(),
    c: () => centre(nodeOf(ctx.selected) ?? data.nodes[0]),
    Enter: () => ctx.set(nodeOf(ctx.selected)?.set ?? {}),
  }));
  new ResizeObserver(() => isMoved || fit(false)).observe(element);
  ctx.on(element, "find", (key) => data.nodes.flatMap((node) => [node, ...node.lines]).find((item) => item.key === key));
  ctx.on(element, "select", (item, origin) => {
    const node = nodeOf(item);
    if (item && data.focus && ctx.live && (!node || node.kind?.includes("cut"))) {
      ctx.set({ [data.focus]: [item.key, ...(item.links ?? [])] });
    } else if (!element.contains(origin)) {
      centre(node, true);
    }
  });
  update(first);
  return { update };
}
