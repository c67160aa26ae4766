// The two ways to start a view: as a live widget, or from the copy saved in a notebook or file.

import { Context } from "./context.js";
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

// It starts when it first takes up room, which it does not while the live widget is shown.
export function saved(element, kit, { chunks, state, selection, made }) {
  // The live widget follows a fresh copy at once, and drawing both would take twice as long.
  if (Math.abs(Date.now() - made) < FRESH) {
    element.hidden = true;
    setTimeout(() => (element.hidden = false), WIDGET_DELAY);
  }
  const observer = new ResizeObserver(() => {
    if (!element.offsetWidth) return;
    observer.disconnect();
    start(element, kit, chunks, { tell() {} }, state, selection);
  });
  observer.observe(element);
}

export async function live(element, kit, model) {
  const waiting = new Map();
  const name = Math.random().toString(36).slice(2);
  let count = 0;
  let timer;
  const kernel = {
    tell(trait, value) {
      model.set(trait, value);
      model.save_changes();
    },
    ask: (request, keep) => new Promise((resolve, reject) => {
      const id = `${name}.${count++}`;
      waiting.set(id, { resolve, reject, keep });
      model.send({ id, request, keep });
    }),
  };
  model.on("msg:custom", ({ id, answer, error }) => {
    const asker = waiting.get(id);
    if (!waiting.delete(id)) return;
    if (error !== undefined) return asker.reject(new Error(error));
    asker.resolve(unpack(answer));
    if (asker.keep) {
      clearTimeout(timer);
      timer = setTimeout(() => model.send({ save: true }), SAVE_DELAY);
    }
  });
  const context = await start(element, kit, [model.get("_packed")], kernel, model.get("state"), model.get("selection"));
  const follow = () => {
    const unset = Object.fromEntries(Object.keys(context.state).map((key) => [key, undefined]));
    context.set({ ...unset, ...model.get("state") }, true);
    context.selectKey(model.get("selection"));
  };
  model.on("change:state", follow);
  model.on("change:selection", follow);
  element.append(h("style", {}, `[data-irnb-saved="${model.get("_name")}"] { display: none; }`));
  element.classList.add("irnb-live");
  return () => clearTimeout(timer);
}
