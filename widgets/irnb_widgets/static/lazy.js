// A spec that Python makes only when it is wanted, and again when the state that it depends on changes.

import { div } from "./dom.js";

const PATIENCE = 400;

export default function lazy(element, data, ctx) {
  const slot = div("slot");
  const status = div("status");
  let isBusy = false;
  status.setAttribute("role", "status");
  element.append(slot, status);

  function request() {
    const set = data.depends.filter((name) => ctx.state[name]).map((name) => [name, ctx.state[name]]);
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
    const timer = setTimeout(() => (status.textContent = "Waiting for the kernel. After a restart, run the cell again."), PATIENCE);
    const spec = await ctx.part(wanted).catch((error) => ({ type: "note", text: error.message }));
    clearTimeout(timer);
    isBusy = false;
    element.removeAttribute("aria-busy");
    if (JSON.stringify(wanted) === JSON.stringify(request())) show(spec);
    else load();
  }

  ctx.on(element, "state", (changed) => changed.some((name) => data.depends.includes(name)) && load());
  load();
}
