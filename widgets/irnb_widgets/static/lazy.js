// A spec that Python makes only when it is wanted, and again when the state that it depends on changes.

import { div } from "./dom.js";

const PATIENCE = 400;

export default function lazy(element, first, ctx) {
  const slot = div("slot");
  const status = div("status");
  let data = first;
  let isBusy = false;
  status.setAttribute("role", "status");
  element.append(slot, status);

  function request(state = ctx.state) {
    const set = data.depends.filter((name) => state[name]).map((name) => [name, state[name]]);
    return { ...data.request, ...Object.fromEntries(set) };
  }

  function show(spec) {
    status.textContent = "";
    ctx.mount(slot, spec);
    ctx.refresh();
  }

  // One request at a time: a slider that is dragged skips the stops that the kernel had no time for.
  async function load() {
    const wanted = request();
    if (ctx.known(wanted)) return show(ctx.known(wanted));
    if (isBusy) return;
    isBusy = true;
    element.setAttribute("aria-busy", "true");
    const timer = setTimeout(() => (status.textContent = "Waiting for the kernel…"), PATIENCE);
    const spec = await ctx.part(wanted).catch((error) => ({ type: "note", text: error.message }));
    clearTimeout(timer);
    isBusy = false;
    element.removeAttribute("aria-busy");
    if (JSON.stringify(wanted) === JSON.stringify(request())) show(spec);
    else load();
  }

  // The key of the selection, or the one thing of a wanted kind that it belongs to, goes into the state.
  function track(item) {
    if (!data.tracks) return;
    const [name, prefixes] = data.tracks;
    const kinds = [[item?.key ?? ""], item?.links ?? []].flatMap((keys) => prefixes.map((prefix) => keys.filter((key) => key.startsWith(prefix))));
    const key = kinds.find((keys) => keys.length === 1)?.[0];
    if (key || !item) ctx.set({ [name]: key });
  }

  function update(next) {
    if (JSON.stringify(next) === JSON.stringify(data)) return;
    data = next;
    load();
  }

  ctx.on(element, "state", (changed) => changed.some((name) => data.depends.includes(name)) && load());
  ctx.on(element, "lacks", (state) => !ctx.known(request(state)) && JSON.stringify(request(state)) !== JSON.stringify(request()));
  ctx.on(element, "select", track);
  if (ctx.selected) track(ctx.selected);
  load();
  return { update };
}
