// The box in which a message is written.

import { byId, fill, h } from "../lib/dom.js";
import { thumbnail, toast } from "../lib/feedback.js";
import { iconButton } from "../lib/icons.js";

const maxImages = 20;
const maxEncoded = 15 << 20; // of the 16 MiB that a message may take

/** With a keyboard on the screen, Enter makes a new line, and the focus would cover half the page. */
const touch = matchMedia("(pointer: coarse)");

export class Composer {
  #text = byId("text", "textarea");
  #files = byId("files", "input");
  /** The images of each session's draft. @type {Map<string, Picture[]>} */
  #drafts = new Map();
  #key = "";
  #onSend;

  /** @param {(text: string, images: Picture[]) => void} onSend */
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
    this.#setImages(this.#images);
    this.focus();
  }

  focus() {
    if (!touch.matches) this.#text.focus();
  }

  get #images() {
    return this.#drafts.get(this.#key) ?? [];
  }

  /** @param {Event} event */
  #submit(event) {
    event.preventDefault();
    const text = this.#text.value;
    if (!text.trim() && this.#images.length === 0) return;
    this.#onSend(text, this.#images);
    this.#text.value = "";
    this.#setImages([]);
    this.focus();
  }

  #changed() {
    const { value, style } = this.#text;
    byId("send", "button").disabled = !value.trim() && this.#images.length === 0;
    const form = byId("composer");
    form.style.minHeight = `${form.offsetHeight}px`; // so that measuring does not move the conversation
    style.height = "auto";
    style.height = `${this.#text.scrollHeight}px`;
    form.style.minHeight = "";
    sessionStorage.removeItem(`draft ${this.#key}`);
    if (value && value.length < 1 << 20) sessionStorage.setItem(`draft ${this.#key}`, value);
  }

  /** @param {Picture[]} images */
  #setImages(images) {
    this.#drafts.set(this.#key, images);
    const tiles = images.map((image) => {
      const remove = () => {
        this.#setImages(images.filter((other) => other !== image));
        this.focus();
      };
      return h("div", "attachment", thumbnail(image), iconButton("close", "Remove image", remove));
    });
    fill(byId("attachments"), ...tiles);
    this.#changed();
  }

  /** @param {Event} event @param {FileList | null | undefined} files */
  async #take(event, files) {
    if (!files?.length) return;
    event.preventDefault();
    for (const file of [...files]) await this.#attach(file).catch(toast);
  }

  /** @param {File} file */
  async #attach(file) {
    if (!this.#files.accept.split(",").includes(file.type)) {
      throw new Error(`${file.name} is not a PNG, JPEG, GIF or WebP image.`);
    }
    const size = this.#images.reduce((sum, image) => sum + image.data.length, (file.size * 4) / 3);
    if (this.#images.length >= maxImages || size > maxEncoded) {
      throw new Error(`A message takes at most ${maxImages} images, of 11 MB together.`);
    }
    const data = await base64(file);
    this.#setImages([...this.#images, { mime: file.type, data }]);
  }
}

/** @param {File} file @returns {Promise<string>} */
function base64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",")[1] ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}
