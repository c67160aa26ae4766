// The two ways to start a view: as a live widget, or from the copy saved in a notebook or file.

import { Context, NO_KERNEL } from "./context.js";
import { h } from "./dom.js";

const SAVE_DELAY = 300;
const FRESH = 3000;
const WIDGET_DELAY = 1000;

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// The first chunk holds the view's spec. Each holds parts, with the requests that they answer.
async function start(parent, kit, chunks, kernel, state, selection) {
  const unpacked = await Promise.all(chunks.map(unpack));
  kernel.parts = new Map();
  for (const [requests, spec] of unpacked.flatMap((chunk) => chunk.parts)) {
    for (const request of requests) kernel.parts.set(JSON.stringify(request), spec);
  }
  // A page may hold views saved by several releases, so each sheet applies only to its own.
  const css = kit.css.replace(/\.irnb(?![\w-])/g, `.${kit.id}`);
  if (!document.getElementById(kit.id)) document.head.append(h("style", { id: kit.id }, css));
  // Neither MathJax nor the notebook's plain-key shortcuts, such as dd, have any business in here.
  const root = h("div", { class: `irnb ${kit.id} mathjax_ignore tex2jax_ignore` });
  root.addEventListener("keydown", (event) => {
    const runsCell = event.shiftKey && event.key === "Enter";
    if (!(event.ctrlKey || event.metaKey || event.altKey || runsCell)) event.stopPropagation();
  });
  parent.replaceChildren(root);
  const context = new Context(root, kit.components, kernel, state);
  context.mount(root, unpacked[0].spec);
  context.selectKey(selection);
  return context;
}

// Call `action` once, when the element first takes up room.
function whenShown(element, action) {
  const observer = new ResizeObserver(() => {
    if (!element.offsetWidth) return;
    observer.disconnect();
    action();
  });
  observer.observe(element);
}

// The views that a cell of JupyterLab has shown. They outlive the kernel, so a new one can ask for their state.
function viewsOfCell(element) {
  const cell = element.closest(".jp-Cell") ?? {};
  return (cell.irnbViews ??= new Map());
}

// It starts when it first takes up room, which it does not while the live widget is shown.
export function saved(element, kit, { chunks, state, selection, made, origin }) {
  // The live widget follows a fresh copy at once, and drawing both would take twice as long.
  if (Math.abs(Date.now() - made) < FRESH) {
    element.hidden = true;
    setTimeout(() => (element.hidden = false), WIDGET_DELAY);
  }
  const [name, views] = [element.dataset.irnbSaved, viewsOfCell(element)];
  if (!views.has(name)) views.set(name, { origin, state });
  const tell = (trait, value) => trait === "state" && views.set(name, { origin, state: value });
  whenShown(element, () => start(element, kit, chunks, { tell }, state, selection));
}

export async function live(element, kit, model) {
  const waiting = new Map();
  const sender = Math.random().toString(36).slice(2);
  let count = 0;
  let context, timer;

  function loseKernel() {
    context?.loseKernel();
    for (const asker of waiting.values()) asker.reject(new Error(NO_KERNEL));
    waiting.clear();
  }

  // ipywidgets throws when its channel is closed, as it is after a restart.
  function reach(action) {
    try {
      action();
    } catch {
      loseKernel();
    }
  }

  // The kernel then replaces the copy in the notebook.
  function saveSoon() {
    clearTimeout(timer);
    timer = setTimeout(() => reach(() => model.send({ save: true })), SAVE_DELAY);
  }

  const kernel = {
    tell: (trait, value) => reach(() => (model.set(trait, value), model.save_changes())),
    ask: (request, keep) => new Promise((resolve, reject) => {
      const id = `${sender}.${count++}`;
      waiting.set(id, { resolve, reject, keep });
      reach(() => model.send({ id, request, keep }));
    }),
  };
  model.on("msg:custom", ({ id, answer, error }) => {
    const asker = waiting.get(id);
    if (!waiting.delete(id)) return;
    if (error !== undefined) return asker.reject(new Error(error));
    asker.resolve(unpack(answer));
    if (asker.keep) saveSoon();
  });
  model.on("comm_live_update", loseKernel);
  context = await start(element, kit, [model.get("_packed")], kernel, model.get("state"), model.get("selection"));
  const follow = () => {
    const unset = Object.fromEntries(Object.keys(context.state).map((key) => [key, undefined]));
    context.set({ ...unset, ...model.get("state") }, true);
    saveSoon();
  };
  model.on("change:state", follow);
  model.on("change:selection", () => (context.selectKey(model.get("selection")), saveSoon()));
  whenShown(element, () => {
    const [name, origin, views] = [model.get("_name"), model.get("_origin"), viewsOfCell(element)];
    const earlier = [...views].findLast(([other, view]) => other !== name && view.origin?.position === origin.position);
    if (earlier && origin.resumes) reach(() => model.send({ resume: earlier[1] }));
    if (earlier) views.delete(earlier[0]);
    const record = () => views.set(name, { origin, state: context.state });
    context.on(context.root, "state", record);
    record();
  });
  const copy = `[data-irnb-saved="${model.get("_name")}"], .irnb-still-${model.get("_name")}:not(.jp-OutputArea *)`;
  element.append(h("style", {}, `${copy} { display: none; }`));
  element.classList.add("irnb-live");
  return () => clearTimeout(timer);
}
