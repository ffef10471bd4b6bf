// The rows of a conversation, other than tool calls.

import { button, fill, h, setText } from "../lib/dom.js";
import { copyButton, thumbnail } from "../lib/feedback.js";
import { moment } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { fileList } from "./files.js";
import { Markdown } from "./markdown.js";

const marks = {
  waiting: "Waiting for the agent",
  held: "Held by the stop. It goes with your next message.",
  dropped: "Dropped by /new",
  withdrawn: "Withdrawn",
};

/** @type {Record<string, string>} */
const senders = { heartbeat: "Heartbeat", schedule: "Schedule", background: "Background task", agent: "Agent" };

/** @param {{text?: string, images?: Picture[], files?: StoredFile[]}} message @param {HTMLElement} mark */
function bubble({ text, images = [], files }, mark) {
  return h(
    "div",
    "row user",
    h("span", "unseen", "You said:"),
    images.length > 0 && h("div", "pictures", ...images.map(thumbnail)),
    fileList(files),
    text && h("div", { className: "bubble", dir: "auto" }, text),
    mark,
  );
}

/** A message that no person wrote. @param {LogEvent} event @param {HTMLElement} mark */
function automatic({ source = "", text = "" }, mark) {
  const name = h("span", "name", senders[source] ?? source);
  const summary = h("summary", {}, icon("pulse"), name, h("span", "gist", text.slice(0, 200)), icon("chevron"));
  return h("div", "row step", h("details", {}, summary, h("div", "body", h("pre", { tabIndex: 0 }, text))), mark);
}

/** @param {MessageRow} row @returns {View<MessageRow>} */
export function messageView({ event }) {
  const mark = h("div", "mark");
  const node = event.source === "user" ? bubble(event, mark) : automatic(event, mark);
  node.dataset.seq = String(event.seq);
  return {
    node,
    update(row) {
      setText(mark, row.mark ? marks[row.mark] : "");
      node.classList.toggle("pending", Boolean(row.mark));
    },
  };
}

/** @param {LetterRow} row @param {import("./outbox.js").Outbox} outbox @returns {View<LetterRow>} */
export function letterView({ letter }, outbox) {
  const mark = h("div", "mark");
  /** @type {string | undefined} */
  let shown = "";
  return {
    node: bubble(letter, mark),
    update() {
      if (shown === letter.error) return;
      shown = letter.error;
      if (!shown) return fill(mark, h("span", "late", "Sending…"));
      const retry = button("Retry", () => outbox.retry(letter));
      const discard = button("Discard", () => outbox.discard(letter));
      fill(mark, h("span", { className: "fault", role: "alert" }, `Not sent: ${shown}`), retry, discard);
    },
  };
}

/** @param {AnswerRow} row @returns {View<AnswerRow>} */
export function answerView(row) {
  const markdown = new Markdown();
  const thoughts = h("p", "plain");
  const reasoning = h("details", "reasoning", h("summary", {}, "Reasoning", icon("chevron")), thoughts);
  const heading =
    row.event?.type === "report"
      ? h("div", "sender", icon("pulse"), `${senders[row.event.source ?? ""] ?? "Agent"} report`)
      : h("span", "unseen", "The agent said:");
  const node = h(
    "div",
    `row answer ${row.event?.type === "report" ? "report" : ""}`,
    heading,
    reasoning,
    markdown.node,
    fileList(row.event?.files),
  );
  return {
    node,
    update({ text, reasoning: thought, event }) {
      if (node.dataset.seq) return;
      setText(thoughts, thought);
      reasoning.hidden = !thought;
      markdown.show(text, Boolean(event), event?.html);
      if (!event) return;
      node.dataset.seq = String(event.seq);
      if (!text || event.tool_calls?.length) return;
      const copy = copyButton("Copy answer", () => text);
      node.append(h("div", "answer-foot", copy, h("time", { dateTime: event.time }, moment(event.time))));
    },
  };
}

/** @param {NoteRow} row @returns {View<NoteRow>} */
export function noteView({ tone, text }) {
  const words = h("span", tone === "working" ? "unseen" : "plain", text);
  return { node: h("div", `row note ${tone}`, tone === "error" && icon("alert"), words) };
}
