// Linking. An item has a `key`, which says what it is, and `links`, the keys of what it belongs to.
// Two items are relatives if they have the same key, or one belongs to the other.
// An `exact` item, such as the mention of a block, does not light up for what belongs to it.

const items = new WeakMap();

export function related(a, b) {
  if (!a?.key || !b) return false;
  return a.key === b.key || Boolean(b.links?.includes(a.key) || (!b.exact && a.links?.includes(b.key)));
}

// Make an element stand for an item, and return the element.
export function link(element, item) {
  if (item.key || item.links || item.set) {
    items.set(element, item);
    element.setAttribute("data-key", item.key ?? "");
  }
  return element;
}

export function itemAt(target) {
  return items.get(target.closest?.("[data-key]"));
}

export function paint(scope, pointed, selected) {
  for (const element of scope.querySelectorAll("[data-key]")) {
    const item = items.get(element);
    element.classList.toggle("irnb-lit", related(pointed, item));
    element.classList.toggle("irnb-pinned", related(selected, item));
  }
}
