// A view is saved with a copy that needs no kernel, so it is no error that its widget is gone when the
// notebook is reopened. Outputs that say so are handed to ipywidgets only if the kernel has the widget.
// An untrusted notebook shows no SVG output, so there a view's picture becomes an <img>, which runs no script.

const WIDGET = "application/vnd.jupyter.widget-view+json";
const HAS_COPY = "application/vnd.irnb.has-copy+json";
const PICTURE = "application/vnd.irnb.picture+json";
const AHEAD_OF_WIDGETS = -20;
const BEHIND_SVG = 85;

async function isInKernel(sessionContext, id) {
  await sessionContext.ready;
  const kernel = sessionContext.session?.kernel;
  if (!kernel || kernel.hasComm(id)) return Boolean(kernel);
  const reply = await kernel.requestCommInfo({ target_name: "jupyter.widget" }).catch(() => null);
  return Boolean(reply?.content.comms?.[id]);
}

function showUntrustedPictures(rendermime) {
  const createRenderer = (options) => {
    const renderer = rendermime.getFactory("text/html").createRenderer({ ...options, mimeType: "text/html" });
    renderer.renderModel = async (output) => {
      const src = `data:image/svg+xml,${encodeURIComponent(output.data["image/svg+xml"])}`;
      renderer.node.replaceChildren(Object.assign(new Image(), { src, alt: "The view's graphs" }));
    };
    return renderer;
  };
  rendermime.addFactory({ safe: true, mimeTypes: [PICTURE], createRenderer }, BEHIND_SVG);
}

function showLiveWidgets(rendermime, sessionContext) {
  if (!rendermime.getFactory(WIDGET)) return;
  const createRenderer = (options) => {
    const renderer = rendermime.getFactory(WIDGET).createRenderer({ ...options, mimeType: WIDGET });
    const render = renderer.renderModel.bind(renderer);
    renderer.renderModel = async (output) => {
      if ((await isInKernel(sessionContext, output.data[WIDGET]?.model_id)) && !renderer.isDisposed) await render(output);
    };
    return renderer;
  };
  rendermime.addFactory({ safe: false, mimeTypes: [HAS_COPY], createRenderer }, AHEAD_OF_WIDGETS);
}

function createNew({ content: { rendermime }, sessionContext }) {
  showUntrustedPictures(rendermime);
  showLiveWidgets(rendermime, sessionContext);
}

export const views = {
  id: "irnb:views",
  autoStart: true,
  activate: (app) => void app.docRegistry.addWidgetExtension("Notebook", { createNew }),
};
