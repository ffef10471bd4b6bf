// Shows Markdown, which the gateway renders, while it grows.

import { backoff, maxMarkdown, passing, render, sleep } from "../api.js";
import { h } from "../lib/dom.js";
import { copyButton } from "../lib/feedback.js";
import { highlight } from "./highlight.js";

const pause = 60; // ms between requests
const shortTail = 2000; // a longer one is rendered again only once it has grown by an eighth

const rules = { createHTML: (/** @type {string} */ html) => html };
const policy = window.trustedTypes?.createPolicy("markdown", rules) ?? rules;

/** The one place where a string becomes markup. @param {string} html from the gateway's renderer */
function parse(html) {
  const template = h("template");
  template.innerHTML = policy.createHTML(html);
  const { content } = template;
  for (const code of content.querySelectorAll("pre > code")) dressCode(code);
  for (const table of content.querySelectorAll("table")) {
    const frame = h("div", { className: "table", tabIndex: 0 });
    table.replaceWith(frame);
    frame.append(table);
  }
  for (const link of content.querySelectorAll("a")) link.title = link.href;
  for (const box of content.querySelectorAll("input")) box.ariaLabel = box.checked ? "done" : "not done";
  return [...content.children];
}

/** @param {Element} code */
function dressCode(code) {
  const language = code.className.replace("language-", "");
  const copy = copyButton("Copy code", () => code.textContent.replace(/\n$/, ""));
  const pre = h("pre", { tabIndex: 0 });
  code.parentElement?.replaceWith(
    h("div", "code", h("div", "code-head", h("span", {}, language || "text"), copy), pre),
  );
  pre.append(code);
  highlight(code, language);
}

/** Returns where the last top-level block of text begins. No later text changes those before it.
 * @param {string} text */
function lastBlock(text) {
  let [start, offset, fence, afterBlank] = [0, 0, "", false];
  for (const line of text.split("\n")) {
    if (!fence && afterBlank && /^\S/.test(line)) start = offset;
    const [, marks = "", rest = ""] = /^ {0,3}(`{3,}|~{3,})(.*)/.exec(line) ?? [];
    if (!fence && !rest.includes("`")) fence = marks;
    else if (fence && marks.startsWith(fence) && !rest.trim()) fence = "";
    afterBlank = !line.trim();
    offset += line.length + 1;
  }
  return start;
}

export class Markdown {
  node = h("div", "markdown");
  #text = "";
  #final = false;
  #busy = false;
  #changed = false;
  /** The text whose blocks are finished, and the text that has been rendered. */
  #settled = "";
  #rendered = "";
  /** The elements of the unfinished block. @type {Element[]} */
  #tail = [];
  /** What has come since the last rendering, as written. */
  #rest = h("span", "plain");

  /** @param {string} text @param {boolean} final it will not change again @param {string} [html] if it is at hand */
  show(text, final, html) {
    if (text === this.#text && final === this.#final) return;
    [this.#text, this.#final, this.#changed] = [text, final, true];
    if (html !== undefined) this.node.replaceChildren(...parse(html));
    else if (!this.#busy) this.#catchUp();
  }

  async #catchUp() {
    this.#busy = true;
    for (let failures = 0; this.#changed; await sleep(failures ? backoff(failures) : pause)) {
      this.#changed = false;
      try {
        await this.#draw(this.#text);
        failures = 0;
      } catch (error) {
        this.#showRest(this.#text);
        this.#changed ||= passing(error) && this.node.isConnected;
        failures++;
      }
    }
    this.#busy = false;
  }

  /** @param {string} text */
  async #draw(text) {
    if (!text.startsWith(this.#rendered)) {
      [this.#settled, this.#rendered, this.#tail] = ["", "", []];
      this.node.replaceChildren();
    }
    if (!text || text.length > maxMarkdown) return this.#showRest(text);
    if (this.#final) return this.node.replaceChildren(...parse((await render([text])).join("")));

    const open = text.slice(this.#settled.length);
    const cut = lastBlock(open);
    const grown = text.length - this.#rendered.length;
    if (cut === 0 && open.length > shortTail && grown < open.length / 8) return this.#showRest(text);
    const [finished = "", tail = ""] = await render([open.slice(0, cut), open.slice(cut)]);
    for (const node of [...this.#tail, this.#rest]) node.remove();
    this.#tail = parse(tail);
    this.node.append(...parse(finished), ...this.#tail);
    [this.#settled, this.#rendered] = [this.#settled + open.slice(0, cut), text];
  }

  /** @param {string} text */
  #showRest(text) {
    const last = this.#tail.at(-1);
    const places = last ? [last, ...last.querySelectorAll("p, li, pre > code")] : [];
    const place = places.filter((node) => node.matches("p, li, code")).at(-1) ?? this.node;
    this.#rest.textContent = text.slice(this.#rendered.length);
    place.append(this.#rest);
  }
}
