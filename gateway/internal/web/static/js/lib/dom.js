// Building and updating elements. Strings only ever become text here.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * Makes an element.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} [props] its class, or its properties
 * @param {Child[]} children
 */
export function h(tag, props = {}, ...children) {
  const node = document.createElement(tag);
  Object.assign(node, typeof props === "string" ? { className: props } : props);
  fill(node, ...children);
  return node;
}

/** @param {Element} node @param {Child[]} children */
export function fill(node, ...children) {
  node.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
}

/**
 * Returns an element of index.html.
 * @template {keyof HTMLElementTagNameMap} [Tag="div"]
 * @param {string} id
 * @param {Tag} [tag]
 */
export function byId(id, tag) {
  const node = document.querySelector(`${tag ?? ""}#${id}`);
  if (!node) throw new Error(`the page has no #${id}`);
  return /** @type {HTMLElementTagNameMap[Tag]} */ (node);
}

/** Leaves text that has not changed alone, so that it stays selected and is not read out again.
 * @param {Node} node @param {string} text */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** @param {string} label @param {() => unknown} onclick @param {string} [look] */
export function button(label, onclick, look = "") {
  return h("button", { type: "button", className: `button ${look}`, onclick }, label);
}

/**
 * Returns a function that makes parent show a list. An item keeps its element,
 * and with it focus and selection, for as long as its key stays in the list.
 * @template {{key: string}} Item
 * @param {HTMLElement} parent
 * @param {(item: Item) => View<Item>} create
 * @returns {(items: Item[]) => void}
 */
export function keyedList(parent, create) {
  /** @type {Map<string, View<Item>>} */
  const views = new Map();
  return (items) => {
    const keys = new Set(items.map((item) => item.key));
    for (const [key, view] of views) {
      if (keys.has(key)) continue;
      view.node.remove();
      views.delete(key);
    }
    let place = parent.firstChild;
    for (const item of items) {
      const view = views.get(item.key) ?? create(item);
      views.set(item.key, view);
      view.update?.(item);
      if (view.node === place) place = place.nextSibling;
      else parent.insertBefore(view.node, place);
    }
  };
}

/** Calls refresh every few seconds while the page is in view, and when it comes back into view.
 * @param {() => unknown} refresh */
export function keepFresh(refresh) {
  const ifSeen = () => document.hidden || refresh();
  setInterval(ifSeen, 4000);
  document.addEventListener("visibilitychange", ifSeen);
}
