import { h } from "./dom.js";

/** Strokes on a grid of 24 by 24. */
const paths = {
  alert: "M12 3a9 9 0 100 18 9 9 0 000-18zM12 8v5M12 16.2v.1",
  check: "M5 12.5l4.5 4.5L19 7.5",
  chevron: "M9.5 6l6 6-6 6",
  clip: "M19 11.5l-7 7a4.6 4.6 0 01-6.5-6.5l7.5-7.5a3 3 0 014.3 4.3L10 16a1.5 1.5 0 01-2.2-2.2L14.5 7",
  close: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  contrast: "M12 3.5a8.5 8.5 0 100 17 8.5 8.5 0 000-17zM12 3.5v17M12 9.5l4.5-4.5M12 14.5l7-7M12 19.5l8.3-8.3",
  copy: "M11 8.5h7a2.5 2.5 0 012.5 2.5v7a2.5 2.5 0 01-2.5 2.5h-7A2.5 2.5 0 018.5 18v-7A2.5 2.5 0 0111 8.5zM5 15.3A2.5 2.5 0 013.5 13V6A2.5 2.5 0 016 3.5h7A2.5 2.5 0 0115.3 5",
  down: "M12 5v14M6 13l6 6 6-6",
  leave: "M10 4H7a3 3 0 00-3 3v10a3 3 0 003 3h3M10 12h10M16 8l4 4-4 4",
  panel: "M6 4.5h12a3 3 0 013 3v9a3 3 0 01-3 3H6a3 3 0 01-3-3v-9a3 3 0 013-3zM9.5 4.5v15",
  pulse: "M3 13h4l3-8 4 14 3-6h4",
  search: "M11 4.5a6.5 6.5 0 100 13 6.5 6.5 0 000-13zM16 16l4 4",
  shield: "M12 3l7.5 3v6c0 4.5-3.5 7.5-7.5 9-4-1.5-7.5-4.5-7.5-9V6zM12 8v4.5M12 15.7v.1",
  stop: "M7.5 7.5h9v9h-9z",
  trash: "M4.5 7h15M9.5 7V4.5h5V7M6.5 7l1 13h9l1-13M10.3 11v5M13.7 11v5",
  up: "M12 19V5M6 11l6-6 6 6",
  write: "M11 4.5H7.5a3 3 0 00-3 3v9a3 3 0 003 3h9a3 3 0 003-3V13M10 14l.7-3.3 6.8-6.8a1.8 1.8 0 012.6 2.6l-6.8 6.8z",
};

/** @typedef {keyof typeof paths} IconName */

/** @param {IconName} name */
export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", `icon icon-${name}`);
  svg.ariaHidden = "true";
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", paths[name]);
  return svg;
}

/** @param {IconName} name @param {string} label @param {() => unknown} onclick */
export function iconButton(name, label, onclick) {
  return h("button", { type: "button", className: "icon-button", title: label, ariaLabel: label, onclick }, icon(name));
}

/** Draws the icons that index.html asks for. */
export function drawIcons() {
  for (const node of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-icon]"))) {
    node.prepend(icon(/** @type {IconName} */ (node.dataset.icon)));
    node.title ||= node.ariaLabel ?? "";
  }
}
