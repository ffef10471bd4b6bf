// Scrolling that follows the end of the conversation only while the reader is there.

import { byId } from "../lib/dom.js";

const slack = 24; // px from the end that still count as there
const lookAhead = 600; // px from the top at which older rows are asked for

export class Scroller {
  stuck = true;
  #node = byId("scroller");
  /** The edges of the view when last seen. */
  #top = 0;
  #bottom = 0;

  /** @param {() => void} onNearTop */
  constructor(onNearTop) {
    const node = this.#node;
    const observer = new ResizeObserver(() => this.settle());
    observer.observe(node);
    observer.observe(byId("page"));
    node.onscroll = () => {
      this.#notice();
      if (node.scrollTop < lookAhead && !this.stuck) onNearTop();
    };
    // What the reader unfolds should stay where it is.
    node.onclick = ({ target }) => {
      if (!(target instanceof Element && target.closest("summary"))) return;
      this.stuck = false;
      requestAnimationFrame(() => this.#notice());
    };
    byId("to-bottom").onclick = () => {
      this.stick();
      node.focus();
    };
  }

  stick() {
    this.stuck = true;
    this.#top = 0;
    this.settle();
  }

  /** Follows a change in size. */
  settle() {
    if (this.#node.scrollTop < this.#top) this.#notice(); // its scroll event is yet to come
    if (this.stuck) this.#moveTo(this.#node.scrollHeight);
    byId("to-bottom").hidden = this.stuck || this.#gap() <= slack;
  }

  /** Keeps the reader's place through a change that adds rows above it. @param {() => void} change */
  holdPlace(change) {
    const fromEnd = this.#node.scrollHeight - this.#node.scrollTop;
    change();
    this.#moveTo(this.#node.scrollHeight - fromEnd);
  }

  /** @param {Element} row */
  reveal(row) {
    this.stuck = false;
    row.scrollIntoView({ block: "center" });
    row.classList.add("found");
    this.#notice();
  }

  #notice() {
    const [top, bottom] = [this.#top, this.#bottom];
    this.#remember();
    // A view that changes its size moves one edge. Only the reader moves both.
    if (this.#top < top && this.#bottom < bottom - 1 && this.#gap() > 1) this.stuck = false;
    else if (this.#gap() <= slack) this.stuck = true;
    byId("to-bottom").hidden = this.stuck || this.#gap() <= slack;
  }

  /** @param {number} top */
  #moveTo(top) {
    this.#node.scrollTop = top;
    this.#remember();
  }

  #remember() {
    this.#top = this.#node.scrollTop;
    this.#bottom = this.#top + this.#node.clientHeight;
  }

  #gap() {
    return this.#node.scrollHeight - this.#node.scrollTop - this.#node.clientHeight;
  }
}
