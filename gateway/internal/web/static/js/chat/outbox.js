// Messages on their way to the gateway. Each is kept in the browser's database
// until the gateway has stored it, and is sent again under the same id until then.

import { backoff, call, passing, randomId, sessionPath, sleep, statusOf } from "../api.js";
import { reason } from "../lib/format.js";

/** A command is meant for now: after a reload it might stop or approve something else. */
const command = /^\s*\/\w+(\s|$)/;
const stop = /^\s*\/(stop|new)\s*$/i;

/** Milliseconds that the gateway may take for each file of a message, with room to spare. */
const timePerFile = 180_000;

/** The reader's time zone, if the browser knows it. */
function timezone() {
  const name = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return name === "Etc/Unknown" ? undefined : name;
}

/** @type {Promise<IDBDatabase> | undefined} */
let database;

/** @template T @param {(store: IDBObjectStore) => IDBRequest<T>} use @returns {Promise<T | undefined>} */
async function stored(use) {
  database ??= new Promise((resolve, reject) => {
    const opening = indexedDB.open("pulsegate");
    opening.onupgradeneeded = () => opening.result.createObjectStore("outbox", { keyPath: "id" });
    opening.onsuccess = () => resolve(opening.result);
    opening.onerror = () => reject(opening.error);
  });
  try {
    const transaction = (await database).transaction("outbox", "readwrite");
    const request = use(transaction.objectStore("outbox"));
    return await new Promise((resolve, reject) => {
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => reject(transaction.error);
    });
  } catch (error) {
    console.warn("Unsent messages will not outlast a reload:", error);
    return undefined;
  }
}

/** @param {Letter} letter */
function keep(letter) {
  if (!command.test(letter.text)) stored((store) => store.put(letter));
}

export class Outbox {
  /** In the order written. @type {Letter[]} */
  letters = [];
  onChange = () => {};
  /** @type {(letter: Letter, notice?: string) => void} */
  onDelivery = () => {};
  /** The sessions whose letters are being sent. @type {Set<string>} */
  #sending = new Set();
  /** Ends the request of a letter with files. @type {WeakMap<Letter, AbortController>} */
  #requests = new WeakMap();
  #user;
  #loaded;

  /** @param {string} user */
  constructor(user) {
    this.#user = user;
    this.#loaded = stored((store) => store.getAll()).then((/** @type {Letter[]} */ all = []) => {
      this.letters.unshift(...all.filter((letter) => letter.user === user).sort((a, b) => a.written - b.written));
      for (const letter of this.letters) this.#send(letter.session);
      this.onChange();
    });
  }

  /** @param {Pick<Letter, "session" | "agent" | "text" | "files">} message */
  post(message) {
    const letter = { ...message, id: randomId(), user: this.#user, written: Date.now() };
    if (stop.test(letter.text)) this.#holdFiles(letter.session);
    this.letters.push(letter);
    keep(letter);
    this.retry(letter);
  }

  /** @param {Letter} letter */
  retry(letter) {
    letter.error = undefined;
    this.#send(letter.session);
    this.onChange();
  }

  /** @param {Letter} letter */
  discard(letter) {
    this.letters = this.letters.filter((other) => other !== letter);
    this.onChange();
    return stored((store) => store.delete(letter.id));
  }

  /** Discards the letters of one session, or of all. @param {string} [session] */
  clear(session) {
    const letters = this.letters.filter((letter) => !session || letter.session === session);
    return Promise.all(letters.map((letter) => this.discard(letter)));
  }

  /** Keeps letters with files back for a retry, so that a stop waits for no transcription. @param {string} session */
  #holdFiles(session) {
    for (const letter of this.letters) {
      if (letter.session !== session || !letter.files?.length) continue;
      letter.error ??= "Stopped before it was sent.";
      keep(letter);
      this.#requests.get(letter)?.abort();
    }
  }

  /** Sends a session's letters one by one, so that they keep their order. @param {string} session */
  async #send(session) {
    if (this.#sending.has(session)) return;
    this.#sending.add(session);
    await this.#loaded;
    for (let failures = 0; ; ) {
      const letter = this.letters.find((letter) => letter.session === session && !letter.error);
      if (!letter) break;
      if (await this.#deliver(letter)) failures = 0;
      else await sleep(backoff(failures++));
    }
    this.#sending.delete(session);
  }

  /** Reports whether the gateway has taken or refused the letter. @param {Letter} letter */
  async #deliver(letter) {
    const { id, text, images, agent } = letter;
    const files = letter.files?.map((file) => file.id);
    const message = { id, text, images, files, agent, timezone: timezone() };
    const request = new AbortController();
    this.#requests.set(letter, request);
    const signal = files?.length
      ? AbortSignal.any([request.signal, AbortSignal.timeout(files.length * timePerFile)])
      : undefined;
    try {
      /** @type {{seq?: number, notice?: string}} */
      const receipt = await call("POST", `${sessionPath(letter.session)}/messages`, message, signal);
      letter.seq = receipt.seq;
      this.onDelivery(letter, receipt.notice);
      this.discard(letter);
    } catch (error) {
      if (request.signal.aborted) return true;
      if (passing(error) || statusOf(error) === 401) return false;
      letter.error = reason(error);
      keep(letter);
      this.onChange();
    }
    return true;
  }
}
