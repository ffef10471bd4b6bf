// The row of a tool call.

import { fill, h, setText } from "../lib/dom.js";
import { thumbnail } from "../lib/feedback.js";
import { duration } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { fileList } from "./files.js";

/** @type {Record<string, string>} */
const unfinished = {
  denied: "Denied",
  cancelled: "Cancelled",
  interrupted: "Interrupted",
  abandoned: "May still be running",
};

/** @param {LogEvent} result */
function outcome({ status = "", ms = 0 }) {
  if (status === "ok") return duration(ms);
  return status === "error" ? `Failed · ${duration(ms)}` : (unfinished[status] ?? status);
}

/** Spells out the characters that are invisible or reorder text, so that what is approved is what is read.
 * @param {unknown} value */
export function legible(value) {
  const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  return text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (c) => `\\u{${c.codePointAt(0)?.toString(16)}}`);
}

/** @param {string} label @param {string} text */
const field = (label, text) => h("div", "field", h("span", "label", label), h("pre", { tabIndex: 0 }, text));

/** @param {Args} args */
export const argumentFields = (args) =>
  Object.entries(args).map(([name, value]) => field(legible(name), legible(value)));

/** @param {CallRow} row */
function details({ args = {}, result }) {
  return [
    ...argumentFields(args),
    result && field("result", result.output || "(no output)"),
    result?.images && h("div", "pictures", ...result.images.map(thumbnail)),
  ];
}

/** @param {CallRow} row @returns {View<CallRow>} */
export function callView(row) {
  const { command, path, url, pattern, task, ...others } = row.args ?? {};
  const gist = command ?? pattern ?? path ?? url ?? task ?? Object.values(others)[0] ?? "";
  const [sign, state, body] = [h("span", "sign"), h("span", "state"), h("div", "body")];
  const words = [h("span", "name", row.name), h("span", "gist", legible(gist).slice(0, 200))];
  const fold = h("details", {}, h("summary", {}, sign, ...words, state, icon("chevron")), body);
  const live = h("pre", { className: "live", hidden: true });
  const node = h("div", "row step", fold, live);
  let latest = row;
  let phase = "";
  const drawBody = () => fill(body, ...(fold.open ? details(latest) : [])); // long output costs nothing while folded
  fold.ontoggle = drawBody;

  return {
    node,
    update(now) {
      latest = now;
      const { result, asking, progress } = now;
      const output = now.name === "exec" && !result ? (progress ?? "") : ""; // a command's progress is its last lines
      setText(live, output);
      live.hidden = !output;
      const waiting = asking ? "Needs approval" : (!output && progress) || "Running";
      setText(state, result ? outcome(result) : waiting);

      const next = result?.status ?? (asking ? "asking" : "running");
      if (next === phase) return;
      phase = node.dataset.phase = next;
      const ended = result && icon(result.status === "ok" ? "check" : "close");
      fill(sign, ended ?? (asking ? icon("shield") : h("span", "spinner")));
      drawBody();
      if (result?.files) fill(node, fold, fileList(result.files));
    },
  };
}
