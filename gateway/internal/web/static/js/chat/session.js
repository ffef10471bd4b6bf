// The newest part of a session's log, kept current through any loss of connection.

import { backoff, call, maxMarkdown, openSocket, passing, readEvents, render, sessionPath, statusOf } from "../api.js";
import { reason } from "../lib/format.js";

/** In events: what is loaded at a time, and the most that is kept or searched back through unasked. */
const page = 150;
const maxWindow = 2000;

const deleted = 1000;

/** @param {string} key @returns {Snapshot} */
function blank(key) {
  const head = { key, kind: "chat", agent: "", title: "", seq: 0, running: false, updated: "", generation: 0 };
  return {
    ...head,
    waiting: [],
    held: [],
    waits: [],
    tasks: [],
    usage: { input_tokens: 0, cached_tokens: 0, output_tokens: 0 },
  };
}

/** @param {number} seq the answer comes after it */
const noAnswer = (seq) => ({ key: `after ${seq}`, text: "", reasoning: "", stale: false });

export class Session {
  /** @type {LogEvent[]} */
  events = [];
  /** The approvals from before those events that still waited when they were loaded. @type {LogEvent[]} */
  olderWaits = [];
  /** The answer that is being streamed. */
  answer = noAnswer(0);
  /** What running calls say of themselves. @type {Map<string, string>} */
  progress = new Map();
  /** The seq before the first event held, or 0 at the start of the log. */
  floor = 0;
  loaded = false;
  /** Why the session is not current, if so. */
  trouble = "";

  /** @type {WebSocket | undefined} */
  #socket;
  #timer = 0;
  #failures = 0;
  #closed = false;
  #onChange;
  #wanted;

  /**
   * @param {string} key
   * @param {number} wanted the seq of an event to load along with the newest, or 0
   * @param {(event?: LogEvent) => void} onChange gets each new event and live notice
   */
  constructor(key, wanted, onChange) {
    this.key = key;
    this.state = blank(key);
    this.#wanted = wanted;
    this.#onChange = onChange;
    this.reconnect();
  }

  close() {
    this.#closed = true;
    this.#hangUp();
  }

  async reconnect() {
    this.#hangUp();
    try {
      if (!this.loaded) await this.#load();
    } catch (error) {
      if (passing(error)) return this.#tryLater();
      this.trouble = reason(error);
      return this.#onChange();
    }
    if (this.#closed) return;
    this.#hangUp();
    this.#socket = openSocket(this.key, this.state.seq);
    this.#socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    this.#socket.onclose = ({ code }) => (code === deleted ? this.#startOver() : this.#tryLater());
  }

  /** A connection can die without closing. It has, if a stored event does not arrive. @param {number} seq */
  expect(seq) {
    setTimeout(() => this.#closed || this.state.seq >= seq || this.reconnect(), 5000);
  }

  async loadOlder() {
    const { floor, state } = this;
    const since = Math.max(0, floor - page);
    const events = await readPage(this.key, since, floor);
    if (floor !== this.floor || state !== this.state) return;
    this.#prepend(events, since);
  }

  /** Forgets old events, so that a page that stays open does not grow for ever. @param {number} keep a seq that must stay */
  trim(keep) {
    const floor = Math.min(this.state.seq - page, keep - 1);
    if (this.events.length <= maxWindow || floor <= this.floor) return;
    this.events = this.events.filter((event) => event.seq > floor);
    this.olderWaits = [];
    this.floor = floor;
  }

  #hangUp() {
    clearTimeout(this.#timer);
    if (!this.#socket) return;
    this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
  }

  #tryLater() {
    if (this.#closed) return;
    this.#timer = window.setTimeout(() => this.reconnect(), backoff(this.#failures++));
    this.trouble = "Reconnecting…";
    this.#onChange();
  }

  #startOver() {
    this.loaded = false;
    this.events = [];
    this.olderWaits = [];
    this.#onChange();
    this.reconnect();
  }

  async #load() {
    /** @type {Snapshot} */
    const state = await call("GET", sessionPath(this.key)).catch((error) => {
      if (statusOf(error) === 404) return blank(this.key);
      throw error;
    });
    // Messages that no turn has taken up are always held, as they show at the end.
    const wanted = this.#wanted && state.seq - this.#wanted < maxWindow ? [this.#wanted - 10] : [];
    const since = Math.max(1, Math.min(state.seq - page, ...state.waiting, ...state.held, ...wanted)) - 1;
    const events = state.seq > 0 ? await readPage(this.key, since, state.seq) : [];
    const older = state.waits.filter(({ seq }) => seq <= since).map(({ seq }) => readEvents(this.key, seq - 1, seq));
    const olderWaits = (await Promise.all(older)).flat();
    Object.assign(this, { state, olderWaits, events: [], answer: noAnswer(state.seq), loaded: true });
    this.#prepend(events, since);
  }

  /** @param {LogEvent[]} events @param {number} since */
  #prepend(events, since) {
    this.floor = events[0]?.seq === since + 1 ? since : 0; // else the log has been trimmed up to here
    this.events = [...events, ...this.events];
    this.olderWaits = this.olderWaits.filter(({ seq }) => seq <= since);
    this.#onChange();
  }

  /** @param {Frame} frame */
  #receive(frame) {
    const { answer, state } = this;
    if (frame.type === "ready") {
      if (state.seq > 0 && (frame.generation !== state.generation || frame.seq < state.seq)) return this.#startOver();
      state.generation = frame.generation ?? 0;
      answer.stale = true; // it is sent again from its start, and stays on the screen until then
      this.#failures = 0;
      this.trouble = "";
    } else if (frame.type === "delta") {
      answer.text = (frame.reset || answer.stale ? "" : answer.text) + frame.text;
      answer.stale = false;
    } else if (frame.type === "reasoning") {
      answer.reasoning += frame.text;
    } else if (frame.type === "progress") {
      this.progress.set(frame.call ?? "", frame.text ?? "");
    } else if (frame.type === "notice" && !frame.seq) {
      return this.#onChange(frame);
    } else if (frame.seq > state.seq) {
      this.#append(frame);
      return this.#onChange(frame);
    }
    this.#onChange();
  }

  /** @param {LogEvent} event */
  #append(event) {
    if (event.type === "assistant") event.row = this.answer.key;
    if (event.type === "assistant" || event.type === "turn_end") {
      this.answer = noAnswer(event.seq);
      this.progress.clear();
    }
    this.events.push(event);
    advance(this.state, event);
  }
}

/** Moves what the gateway said of the whole session past a new event. @param {Snapshot} state @param {LogEvent} event */
function advance(state, { type, seq, time, text = "", task = "", source = "", usage }) {
  state.seq = seq;
  if (type === "message" || type === "report") state.title ||= text.slice(0, 200).trim();
  if (type === "title") state.title = text;
  if (type === "turn_start" || type === "turn_end") state.running = type === "turn_start";
  if (type === "task_start") state.tasks.push({ task, source, text, time });
  if (type === "task_end") state.tasks = state.tasks.filter((other) => other.task !== task);
  if (type === "turn_end" && usage) {
    state.usage.input_tokens += usage.input_tokens;
    state.usage.cached_tokens += usage.cached_tokens;
    state.usage.output_tokens += usage.output_tokens;
  }
}

/** Reads events along with their HTML, so that they appear at their final size.
 * @param {string} key @param {number} since @param {number} until */
async function readPage(key, since, until) {
  const events = await readEvents(key, since, until);
  const answers = events.filter(
    ({ type, text }) => (type === "assistant" || type === "report") && text && text.length <= maxMarkdown,
  );
  const html = await render(answers.map((event) => event.text ?? "")).catch(() => []); // each row then asks for its own
  for (const [i, event] of answers.entries()) event.html = html[i];
  return events;
}
