// It shows nothing, and takes the view to a place that only Python knows, such as the hottest line.
// It does so when the entry `asks` of the state is set, or on arriving while the entry `name` is not.

export default function opener(element, first, ctx) {
  let data = first;
  const go = () => ctx.set({ ...data.sets, [data.name]: true, [data.asks]: false });
  ctx.on(element, "state", (changed) => changed.includes(data.asks) && ctx.state[data.asks] && go());
  // Not while it is being mounted, since what it sets may mount it again.
  queueMicrotask(() => {
    if (!ctx.live) return;
    const isThere = Object.entries(data.sets).every(([name, value]) => name === "select" || ctx.state[name] === value);
    if (ctx.state[data.asks] || !ctx.state[data.name] || (isThere && !ctx.selected)) go();
  });
  return { update: (next) => void (data = next) };
}
