// Searching all of the user's sessions.

import { call } from "./api.js";
import { byId, fill, h } from "./lib/dom.js";
import { announce } from "./lib/feedback.js";
import { count, reason } from "./lib/format.js";
import { chatLink } from "./route.js";
import { listed, titleOf } from "./sidebar.js";

const input = byId("search", "input");
const list = byId("matches");

export function startSearch() {
  let timer = 0;
  input.oninput = () => {
    clearTimeout(timer);
    timer = window.setTimeout(search, 200);
  };
  input.onkeydown = (event) => {
    if (event.key !== "Escape" || event.isComposing) return;
    event.preventDefault(); // leaving the search must not stop a turn
    input.value = "";
    input.blur();
    search();
  };
}

async function search() {
  const words = input.value.trim();
  const nodes = words ? await find(words).catch((error) => [h("h2", {}, reason(error))]) : [];
  if (words !== input.value.trim()) return;
  fill(list, ...nodes);
  list.hidden = !words;
  byId("chats").hidden = Boolean(words);
  if (words) announce(nodes[0]?.textContent ?? "");
}

/** @param {string} words */
async function find(words) {
  const path = `search?limit=50&q=${encodeURIComponent(words)}`;
  /** @type {{matches: Match[], warning?: string}} */
  let { matches, warning } = await call("GET", `${path}&order=relevance`);
  // Ranking goes by whole words, so a word that is half typed finds nothing.
  if (!matches.length && !warning) ({ matches } = await call("GET", path));
  const links = matches.filter(listed).map((match) => {
    const props = { className: "nav-item match", href: chatLink(match.key, match.seq) };
    return h("a", props, h("span", "name", titleOf(match)), h("span", "excerpt", match.text));
  });
  const heading = links.length ? count(links.length, "result") : "Nothing found";
  return [h("h2", {}, warning ? `${heading}. ${warning}` : heading), ...links];
}
