// Making elements. Text only ever enters as text nodes, so it is never read as markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== null && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// classes("row", "added dim") is "irnb-row irnb-added irnb-dim": a notebook's CSS is global.
export function classes(...names) {
  return names.filter(Boolean).join(" ").split(" ").map((name) => `irnb-${name}`).join(" ");
}

export function div(names, ...children) {
  return h("div", { class: classes(names) }, ...children);
}

export function button(label, title, onclick) {
  return h("button", { class: classes("button"), type: "button", title, "aria-label": title, onclick }, label);
}

// A keydown handler from a table of keys. It leaves other keys, and typing in a field, alone.
export function keys(actions) {
  return (event) => {
    const action = actions[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("input[type=search], input[type=text], select")) return;
    event.preventDefault();
    event.stopPropagation();
    action(event);
  };
}

// Ask for this width in the row of panes that `element` is in. If need be, its pane gets a row to itself.
export function claim(element, width) {
  element.closest(":is(.irnb-across, .irnb-area) > .irnb-slot")?.style.setProperty("--claimed", width);
}

export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}
