// The box in which a message is written.

import { upload } from "../api.js";
import { byId, fill, h } from "../lib/dom.js";
import { toast } from "../lib/feedback.js";
import { iconButton } from "../lib/icons.js";
import { fileChip } from "./files.js";

const maxFiles = 20;

/** With a keyboard on the screen, Enter makes a new line, and the focus would cover half the page. */
const touch = matchMedia("(pointer: coarse)");

export class Composer {
  #text = byId("text", "textarea");
  #files = byId("files", "input");
  /** The files of each session's draft. One that has no id is still on its way. @type {Map<string, StoredFile[]>} */
  #drafts = new Map();
  #key = "";
  #onSend;

  /** @param {(text: string, files: StoredFile[]) => void} onSend */
  constructor(onSend) {
    this.#onSend = onSend;
    byId("composer").onsubmit = (event) => this.#submit(event);
    byId("attach").onclick = () => this.#files.click();
    addEventListener("resize", () => this.#changed());
    this.#text.oninput = () => this.#changed();
    this.#text.onkeydown = (event) => {
      const composing = event.isComposing || event.keyCode === 229; // Safari tells it only by the code
      if (event.key === "Enter" && !event.shiftKey && !composing && !touch.matches) this.#submit(event);
    };
    this.#text.onpaste = (event) => {
      // Cells and paragraphs from office programs come with a picture of themselves.
      if (!event.clipboardData?.types.includes("text/rtf")) this.#take(event, event.clipboardData?.files);
    };
    this.#files.onchange = (event) => {
      this.#take(event, this.#files.files);
      this.#files.value = "";
    };
    byId("chat").ondragover = (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault();
    byId("chat").addEventListener("drop", (event) => this.#take(event, event.dataTransfer?.files));
  }

  /** Shows a session's draft. @param {string} key */
  open(key) {
    this.#key = key;
    this.#text.value = sessionStorage.getItem(`draft ${key}`) ?? "";
    this.#setFiles(key, this.#attached);
    this.focus();
  }

  focus() {
    if (!touch.matches) this.#text.focus();
  }

  get #attached() {
    return this.#drafts.get(this.#key) ?? [];
  }

  get #ready() {
    return this.#attached.every((file) => file.id) && (this.#text.value.trim() !== "" || this.#attached.length > 0);
  }

  /** @param {Event} event */
  #submit(event) {
    event.preventDefault();
    if (!this.#ready) return;
    this.#onSend(this.#text.value, this.#attached);
    this.#text.value = "";
    this.#setFiles(this.#key, []);
    this.focus();
  }

  #changed() {
    const { value, style } = this.#text;
    byId("send", "button").disabled = !this.#ready;
    const form = byId("composer");
    form.style.minHeight = `${form.offsetHeight}px`; // so that measuring does not move the conversation
    style.height = "auto";
    style.height = `${this.#text.scrollHeight}px`;
    form.style.minHeight = "";
    sessionStorage.removeItem(`draft ${this.#key}`);
    if (value && value.length < 1 << 20) sessionStorage.setItem(`draft ${this.#key}`, value);
  }

  /** @param {string} key @param {StoredFile[]} files */
  #setFiles(key, files) {
    this.#drafts.set(key, files);
    const tiles = this.#attached.map((file) => {
      const remove = () => {
        this.#remove(this.#key, file);
        this.focus();
      };
      return h("div", "attachment", fileChip(file), iconButton("close", `Remove ${file.name}`, remove));
    });
    fill(byId("attachments"), ...tiles);
    this.#changed();
  }

  /** @param {Event} event @param {FileList | null | undefined} files */
  async #take(event, files) {
    if (!files?.length) return;
    event.preventDefault();
    await Promise.all([...files].map((file) => this.#attach(this.#key, file).catch(toast)));
  }

  /** @param {string} key @param {StoredFile | undefined} file */
  #remove(key, file) {
    const others = (this.#drafts.get(key) ?? []).filter((other) => other !== file);
    this.#setFiles(key, others);
  }

  /** Uploads a file for a session's draft, which may be out of view by the time it is done.
   * @param {string} key @param {File} file */
  async #attach(key, file) {
    if (this.#attached.length >= maxFiles) throw new Error(`A message takes at most ${maxFiles} files.`);
    const entry = { id: "", name: file.name, size: file.size };
    this.#setFiles(key, [...this.#attached, entry]);
    try {
      entry.id = (await upload(file)).id;
    } finally {
      this.#remove(key, entry.id ? undefined : entry);
    }
  }
}
