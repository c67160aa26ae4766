// What JupyterLab loads: a module-federation container, written out so that nothing has to be built.
(() => {
  const here = document.currentScript.src;
  const load = (file) => import(new URL(file, here).href);
  let shared;
  const take = async (name) => (await Object.values(shared[name])[0].get())();

  (window._JUPYTERLAB ??= {}).irnb = {
    init(scope) {
      shared = scope;
    },
    async get() {
      const names = ["@jupyterlab/codemirror", "@codemirror/view", "@codemirror/state"];
      const [{ colours }, { views }, ...packages] = await Promise.all([load("colours.js"), load("views.js"), ...names.map(take)]);
      return () => ({ __esModule: true, default: [colours(Object.assign({}, ...packages)), views] });
    },
  };
})();
