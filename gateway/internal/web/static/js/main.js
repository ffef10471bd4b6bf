// Starts the page and wires its parts together.

import { randomId } from "./api.js";
import { Chat } from "./chat/chat.js";
import { Outbox } from "./chat/outbox.js";
import { byId } from "./lib/dom.js";
import { drawIcons } from "./lib/icons.js";
import { signIn, signOut, takeLinkToken } from "./login.js";
import { chatLink, currentRoute } from "./route.js";
import { startSearch } from "./search.js";
import { closeDrawer, drawerIsOpen, setTitle, showSidebar, startShell } from "./shell.js";
import { Sidebar } from "./sidebar.js";
import { startStatus } from "./status.js";

drawIcons();
startShell();
addEventListener("hashchange", () => takeLinkToken() && location.reload());

const me = await signIn();
const outbox = new Outbox(me.user);
const sidebar = new Sidebar((key) => {
  outbox.clear(key);
  if (key === currentRoute().key) newChat();
});
const chat = new Chat(me, outbox, () => sidebar.refresh());
const refreshStatus = startStatus(me);
startSearch();

function newChat() {
  location.hash = chatLink(`web-${randomId()}`);
}

function showRoute() {
  const { key, seq } = currentRoute();
  closeDrawer();
  byId("chat").hidden = !key;
  byId("status").hidden = Boolean(key);
  byId("status-link").ariaCurrent = key ? null : "page";
  sidebar.draw();
  if (key) return chat.open(key, seq);
  chat.close();
  setTitle("Status");
  refreshStatus();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.isComposing || event.defaultPrevented || document.querySelector("dialog[open]")) return;
  if (event.key === "Escape") {
    if (drawerIsOpen()) closeDrawer();
    else if (!event.repeat) chat.stop();
  } else if (event.key === "k" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    showSidebar(true);
    byId("search").focus();
  }
}

addEventListener("hashchange", showRoute);
addEventListener("keydown", onKey);
byId("sidebar").onclick = (event) => event.target instanceof Element && event.target.closest("a") && closeDrawer();
byId("new-chat").onclick = newChat;
byId("sign-out").onclick = () => outbox.clear().finally(signOut);
byId("app").hidden = false;
showRoute();
