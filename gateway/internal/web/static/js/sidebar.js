// The list of sessions.

import { call, sessionPath } from "./api.js";
import { byId, h, keepFresh, keyedList, setText } from "./lib/dom.js";
import { confirmDeletion, toast } from "./lib/feedback.js";
import { period } from "./lib/format.js";
import { iconButton } from "./lib/icons.js";
import { chatLink, currentRoute } from "./route.js";

/** @typedef {{key: string, head?: Head}} Entry a session, or without head the heading that its key names */
/** @typedef {{sessions: Head[], next: string}} Page */

/** The kinds of session that the gateway makes by itself. @type {Record<string, string>} */
const labels = { heartbeat: "Heartbeat", schedule: "Schedule", agent: "Sub-agent" };

/** @param {{title: string, kind?: string, agent?: string}} head */
export function titleOf({ kind = "chat", agent, title }) {
  if (!labels[kind]) return title || "Untitled chat";
  return `${labels[kind]}: ${kind === "heartbeat" ? agent : title}`;
}

/** A session that lasts for one request is of no use to open. @param {{key: string, kind?: string}} head */
export const listed = ({ kind }) => kind !== "request";

export class Sidebar {
  /** Newest first. @type {Head[]} */
  #heads = [];
  #cursor = "";
  #requests = 0;
  #onDelete;
  #showChats = keyedList(byId("chat-list"), (/** @type {Entry} */ entry) => this.#view(entry));
  #showAutomatic = keyedList(byId("automatic-list"), (/** @type {Entry} */ entry) => this.#view(entry));

  /** @param {(key: string) => void} onDelete */
  constructor(onDelete) {
    this.#onDelete = onDelete;
    byId("more-chats").onclick = () => this.#loadMore().catch(toast);
    keepFresh(() => this.refresh());
    this.refresh();
  }

  /** Reads the first page again, and keeps the older ones that have been loaded. */
  async refresh() {
    const request = ++this.#requests;
    /** @type {Page | null} */
    const page = await call("GET", "sessions").catch(() => null); // the next refresh tries again
    if (!page || request !== this.#requests) return;
    const edge = page.next ? Date.parse(page.sessions.at(-1)?.updated ?? "") : 0;
    const older = this.#heads.filter((head) => Date.parse(head.updated) <= edge);
    this.#heads = distinct([...page.sessions, ...older]);
    if (this.#heads.length === page.sessions.length) this.#cursor = page.next;
    this.draw();
  }

  async #loadMore() {
    /** @type {Page} */
    const page = await call("GET", `sessions?cursor=${encodeURIComponent(this.#cursor)}`);
    this.#heads = distinct([...this.#heads, ...page.sessions]);
    this.#cursor = page.next;
    this.draw();
  }

  draw() {
    const entries = this.#heads.filter(listed).map((head) => ({ key: `/${head.key}`, head }));
    const made = entries.filter(({ head }) => head.kind in labels);
    const chats = entries.filter(({ head }) => !(head.kind in labels));
    const dated = distinct(chats.flatMap((entry) => [{ key: period(entry.head.updated) }, entry]));
    this.#showChats(dated.length ? dated : [{ key: "No chats yet" }]);
    this.#showAutomatic(made);
    byId("automatic").hidden = made.length === 0;
    byId("more-chats").hidden = !this.#cursor;
  }

  /** @param {Entry} entry @returns {View<Entry>} */
  #view({ key, head }) {
    if (!head) return { node: h("h2", {}, key) };
    const name = h("span", "name");
    const running = h("span", { className: "spinner", role: "img", ariaLabel: "running" });
    const link = h("a", { className: "nav-item", href: chatLink(head.key) }, name, running);
    const remove = iconButton("trash", "Delete", () => this.#delete(head.key, name.textContent).catch(toast));
    return {
      node: h("div", "session", link, remove),
      update({ head: now = head }) {
        setText(name, titleOf(now));
        link.title = `${titleOf(now)}\n${now.key}`;
        link.ariaCurrent = now.key === currentRoute().key ? "page" : null;
        remove.ariaLabel = `Delete ${titleOf(now)}`;
        running.hidden = !now.running;
      },
    };
  }

  /** @param {string} key @param {string} title */
  async #delete(key, title) {
    if (!(await confirmDeletion("Delete this chat?", `“${title}” will be stopped and deleted for good.`))) return;
    await call("DELETE", sessionPath(key));
    this.#heads = this.#heads.filter((head) => head.key !== key);
    this.draw();
    byId("new-chat").focus();
    this.#onDelete(key);
    this.refresh();
  }
}

/** Keeps the first item with each key. @template {{key: string}} T @param {T[]} items */
function distinct(items) {
  const seen = new Set();
  return items.filter(({ key }) => !seen.has(key) && seen.add(key));
}
