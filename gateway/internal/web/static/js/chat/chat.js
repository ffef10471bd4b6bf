// The chat view: draws the open session, and sends what the reader writes to it.

import { randomId } from "../api.js";
import { byId, keyedList, setText } from "../lib/dom.js";
import { announce, toast } from "../lib/feedback.js";
import { setTitle } from "../shell.js";
import { titleOf } from "../sidebar.js";
import { approvalView } from "./approval.js";
import { callView } from "./call.js";
import { Composer } from "./composer.js";
import { fold } from "./rows.js";
import { Scroller } from "./scroller.js";
import { Session } from "./session.js";
import { setUpWelcome, showHeader, showTasks, showWelcome } from "./surroundings.js";
import { answerView, letterView, messageView, noteView } from "./views.js";

/** How many notices that the log does not hold are kept. */
const maxNotices = 100;

export class Chat {
  /** @type {Session | undefined} */
  #session;
  /** Letters that the gateway has stored, until their events arrive. @type {Letter[]} */
  #delivered = [];
  /** @type {{key: string, text: string, after: number}[]} */
  #notices = [];
  #wanted = 0; // the seq to scroll to
  #wasRunning = false; // at the last send; the log shows that a turn was stopped, so that needs no notice
  #drawnFloor = 0;
  #frame = 0;
  #outbox;
  #onActivity;
  #composer = new Composer((text, files) => this.#send(text, files));
  #scroller = new Scroller(() => this.#loadOlder());
  #showRows = keyedList(byId("rows"), (/** @type {Row} */ row) => this.#view(row));

  /** @param {Me} me @param {import("./outbox.js").Outbox} outbox @param {() => void} onActivity */
  constructor(me, outbox, onActivity) {
    this.#outbox = outbox;
    this.#onActivity = onActivity;
    outbox.onChange = () => this.#redraw();
    outbox.onDelivery = (letter, notice) => this.#onDelivery(letter, notice);
    setUpWelcome(me, (text) => this.#send(text, []));
    byId("stop").onclick = ({ detail }) => detail > 1 || this.stop(); // it appears under a double click on Send
    byId("older").onclick = () => this.#loadOlder();
    addEventListener("online", () => this.#session?.reconnect());
    document.addEventListener("visibilitychange", () => document.hidden || this.#session?.reconnect());
  }

  /** @param {string} key @param {number} seq an event to scroll to, or 0 */
  open(key, seq) {
    this.close();
    this.#wanted = seq;
    const session = new Session(key, seq, (event) => session === this.#session && this.#onChange(session, event));
    this.#session = session;
    this.#composer.open(key);
    this.#scroller.stick();
    this.#redraw();
  }

  close() {
    this.#session?.close();
    this.#session = undefined;
    this.#delivered = [];
    this.#notices = [];
    this.#showRows([]);
    showHeader();
  }

  stop() {
    if (this.#session && !byId("stop").hidden && !this.#letters().some(({ text }) => text === "/stop")) {
      this.#send("/stop", []);
    }
  }

  /** @param {string} text @param {StoredFile[]} files */
  #send(text, files) {
    if (!this.#session) return;
    const { key, state } = this.#session;
    this.#wasRunning = state.running;
    if (state.seq === 0) state.agent = byId("agent", "select").value;
    this.#outbox.post({ session: key, agent: state.seq === 0 ? state.agent : "", text, files });
    this.#scroller.stick();
    this.#composer.focus();
  }

  /** @param {Letter} letter @param {string} [notice] */
  #onDelivery(letter, notice) {
    const session = this.#session;
    if (letter.session !== session?.key) return this.#onActivity();
    if (letter.seq) {
      this.#delivered.push(letter);
      session.expect(letter.seq);
    } else if (notice) {
      announce(notice);
      if (letter.text !== "/stop" || !this.#wasRunning) this.#addNotice(session, notice);
    }
  }

  /** @param {Session} session @param {string} text */
  #addNotice(session, text) {
    this.#notices = [...this.#notices, { key: randomId(), text, after: session.state.seq }].slice(-maxNotices);
  }

  /** @param {Session} session @param {LogEvent} [event] */
  #onChange(session, event) {
    if (event?.type === "notice" && !event.seq) this.#addNotice(session, event.text ?? "");
    if (["turn_start", "turn_end", "title"].includes(event?.type ?? "")) this.#onActivity();
    const words = event && spoken(event);
    if (words) announce(words);
    if (event && document.hidden)
      this.#draw(session); // no frames come, but the tab's title counts
    else this.#redraw();
  }

  async #loadOlder() {
    const older = byId("older", "button");
    if (!this.#session?.floor || older.disabled) return;
    older.disabled = true;
    await this.#session.loadOlder().catch(toast);
    older.disabled = false;
  }

  #letters() {
    return this.#outbox.letters.filter((letter) => letter.session === this.#session?.key);
  }

  #redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      if (this.#session) this.#draw(this.#session);
    });
  }

  /** @param {Session} session */
  #draw(session) {
    const { state, loaded, floor } = session;
    const { rows, pending, calls, approvals } = fold([...session.olderWaits, ...session.events], this.#notices);
    for (const row of calls) row.progress = session.progress.get(row.call);
    for (const row of pending) row.mark ??= state.running ? "waiting" : undefined;
    const all = [
      ...rows,
      ...(loaded ? working(session, calls) : []),
      ...pending,
      ...this.#letterRows(session),
      ...approvals,
    ];
    const change = () => {
      byId("older").hidden = !loaded || floor === 0;
      this.#showRows(all);
    };
    if (floor < this.#drawnFloor) this.#scroller.holdPlace(change);
    else change();
    this.#drawnFloor = floor;

    const asking = approvals.length > 0;
    if (loaded) setTitle(state.seq ? titleOf(state) : "New chat", asking ? "Approval needed · " : "");
    showWelcome(loaded && all.length === 0);
    showHeader(state);
    showTasks(state.tasks);
    setText(byId("connection"), session.trouble);
    byId("stop").hidden = !state.running && state.tasks.length === 0;
    this.#scroller.settle();
    if (loaded && this.#wanted) this.#reveal();
    if (this.#scroller.stuck)
      session.trim(Math.min(state.seq, ...[...pending, ...approvals].map((row) => row.event.seq)));
  }

  /** The messages that the log does not show yet. @param {Session} session @returns {LetterRow[]} */
  #letterRows({ state, events }) {
    this.#delivered = this.#delivered.filter(({ seq = 0 }) => seq > state.seq);
    return [...this.#delivered, ...this.#letters()]
      .filter(({ id, text, error }) => (error || text !== "/stop") && !events.some((event) => event.id === id))
      .map((letter) => ({ kind: "letter", key: `letter ${letter.id}`, letter }));
  }

  #reveal() {
    const row = byId("rows").querySelector(`[data-seq="${this.#wanted}"]`);
    this.#wanted = 0;
    if (row) this.#scroller.reveal(row);
  }

  /** @param {Row} row @returns {View<Row>} */
  #view(row) {
    switch (row.kind) {
      case "message":
        return messageView(row);
      case "letter":
        return letterView(row, this.#outbox);
      case "answer":
        return answerView(row);
      case "call":
        return callView(row);
      case "approval":
        return approvalView(row, this.#session?.key ?? "", () => this.#composer.focus());
      case "note":
        return noteView(row);
    }
  }
}

/** The rows of the answer that is under way. @param {Session} session @param {CallRow[]} calls @returns {Row[]} */
function working({ answer, state }, calls) {
  /** @type {Row[]} */
  const rows = answer.text || answer.reasoning ? [{ kind: "answer", ...answer }] : [];
  if (state.running && !answer.text && calls.length === 0) {
    rows.push({ kind: "note", key: "working", tone: "working", text: "The agent is working." });
  }
  return rows;
}

/** What a screen reader says of an event: an answer once it is whole, not word by word. @param {LogEvent} event */
function spoken({ type, text, name, host, error }) {
  if (type === "assistant" || type === "report" || type === "notice") return text?.slice(0, 4000);
  if (type === "approval") return `${name} needs your approval${host ? ` to reach ${host}` : ""}.`;
  return type === "turn_end" ? error : undefined;
}
