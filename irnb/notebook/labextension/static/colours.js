// A cell's editor stays in Python mode. Marks of the highest precedence paint over its colours.

import { tokens } from "./languages.js";

const MAX_LENGTH = 300_000; // letters: beyond this, colouring at every key would be felt
const MAX_HEADER = 5000; // letters of comments above the magic
const editor = (name) => `var(--jp-mirror-editor-${name}-color)`;
const PURPLE = `color-mix(in srgb, ${editor("meta")} 70%, ${editor("variable")})`; // legible on dark too
const STYLES = {
  plain: { color: editor("variable") },
  magic: { color: PURPLE },
  comment: { color: editor("comment"), fontStyle: "italic" },
  run: { color: editor("comment"), fontWeight: "bold" },
  keyword: { color: editor("keyword"), fontWeight: "bold" },
  opcode: { color: editor("keyword"), fontWeight: "bold" },
  type: { color: PURPLE },
  number: { color: editor("number") },
  string: { color: editor("string") },
  symbol: { color: editor("def") },
  value: { color: editor("property") },
  label: { color: editor("variable"), fontWeight: "bold" },
};

export function colours({ IEditorExtensionRegistry, EditorExtensionRegistry, Decoration, EditorView, Prec, StateField }) {
  const kinds = Object.keys(STYLES);
  const marks = Object.fromEntries(kinds.map((kind) => [kind, Decoration.mark({ class: `irnb-cm-${kind}` })]));
  const theme = Object.fromEntries(kinds.map((kind) => [`.irnb-cm-${kind}`, { fontWeight: "normal", fontStyle: "normal", ...STYLES[kind] }]));

  function paint(doc) {
    if (doc.length > MAX_LENGTH || !doc.sliceString(0, MAX_HEADER).includes("%%")) return Decoration.none;
    return Decoration.set([...tokens(doc.toString())].map(({ kind, from, to }) => marks[kind].range(from, to)));
  }

  const field = StateField.define({
    create: (state) => paint(state.doc),
    update: (old, change) => (change.docChanged ? paint(change.newDoc) : old),
    provide: (own) => Prec.highest(EditorView.decorations.from(own)),
  });

  return {
    id: "irnb:colours",
    autoStart: true,
    requires: [IEditorExtensionRegistry],
    activate(app, registry) {
      const factory = () => EditorExtensionRegistry.createImmutableExtension([field, EditorView.baseTheme(theme)]);
      registry.addExtension({ name: "irnb-colours", factory });
    },
  };
}
