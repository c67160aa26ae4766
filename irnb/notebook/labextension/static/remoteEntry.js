// What JupyterLab loads: a module-federation container, written out so that nothing has to be built.
(() => {
  const plugin = new URL("plugin.js", document.currentScript.src).href;
  let shared;
  const take = async (name) => (await Object.values(shared[name])[0].get())();

  (window._JUPYTERLAB ??= {})["irnb-colours"] = {
    init(scope) {
      shared = scope;
    },
    async get() {
      const names = ["@jupyterlab/codemirror", "@codemirror/view", "@codemirror/state"];
      const [{ colours }, ...packages] = await Promise.all([import(plugin), ...names.map(take)]);
      return () => ({ __esModule: true, default: colours(Object.assign({}, ...packages)) });
    },
  };
})();
