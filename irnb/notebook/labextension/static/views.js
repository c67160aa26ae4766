// A view is saved with a copy that needs no kernel, so it is no error that its widget is gone when the
// notebook is reopened. Outputs that say so are handed to ipywidgets only if the kernel has the widget.

const WIDGET = "application/vnd.jupyter.widget-view+json";
const HAS_COPY = "application/vnd.irnb.has-copy+json";
const RANK = -20; // ahead of ipywidgets

async function isInKernel(sessionContext, id) {
  await sessionContext.ready;
  const kernel = sessionContext.session?.kernel;
  if (!kernel || kernel.hasComm(id)) return Boolean(kernel);
  const reply = await kernel.requestCommInfo({ target_name: "jupyter.widget" }).catch(() => null);
  return Boolean(reply?.content.comms?.[id]);
}

function createNew({ content: { rendermime }, sessionContext }) {
  if (!rendermime.getFactory(WIDGET)) return;
  const createRenderer = (options) => {
    const renderer = rendermime.getFactory(WIDGET).createRenderer({ ...options, mimeType: WIDGET });
    const render = renderer.renderModel.bind(renderer);
    renderer.renderModel = async (output) => {
      if ((await isInKernel(sessionContext, output.data[WIDGET]?.model_id)) && !renderer.isDisposed) await render(output);
    };
    return renderer;
  };
  rendermime.addFactory({ safe: false, mimeTypes: [HAS_COPY], createRenderer }, RANK);
}

export const views = {
  id: "irnb:views",
  autoStart: true,
  activate: (app) => void app.docRegistry.addWidgetExtension("Notebook", { createNew }),
};
