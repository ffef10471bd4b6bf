// The frame around the views: the sidebar's place, the title and the theme.

import { byId, setText } from "./lib/dom.js";

const app = byId("app");
const narrow = matchMedia("(max-width: 760px)");
const themeKey = "pulsegate.theme";

/** On a narrow screen the sidebar is a drawer, which covers the rest. */
export const drawerIsOpen = () => narrow.matches && app.classList.contains("with-sidebar");

export function closeDrawer() {
  if (!drawerIsOpen()) return;
  showSidebar(false);
  byId("show-sidebar").focus();
}

/** @param {boolean} shown */
export function showSidebar(shown) {
  app.classList.toggle("with-sidebar", shown);
  byId("sidebar").inert = !shown;
  byId("main").inert = drawerIsOpen();
}

/** @param {string} title @param {string} [mark] goes before it in the browser's tab */
export function setTitle(title, mark = "") {
  setText(byId("title"), title);
  const tab = `${mark}${title} · Pulsegate`;
  if (document.title !== tab) document.title = tab;
}

/** Choosing the system's theme goes back to following the system. */
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (localStorage.getItem(themeKey) || system) === "dark" ? "light" : "dark";
  localStorage.setItem(themeKey, next === system ? "" : next);
  applyTheme();
}

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(themeKey) ?? "";
}

export function startShell() {
  applyTheme();
  showSidebar(!narrow.matches);
  narrow.onchange = () => showSidebar(!narrow.matches);
  byId("theme").onclick = switchTheme;
  byId("scrim").onclick = closeDrawer;
  byId("show-sidebar").onclick = () => {
    showSidebar(true);
    byId("hide-sidebar").focus();
  };
  byId("hide-sidebar").onclick = () => {
    showSidebar(false);
    byId("show-sidebar").focus();
  };
}
