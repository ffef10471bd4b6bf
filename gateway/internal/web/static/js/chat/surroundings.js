// What shows around a conversation: the header, the welcome and the running tasks.

import { button, byId, fill, h, keyedList, setText } from "../lib/dom.js";
import { amount, count, moment } from "../lib/format.js";

const demoPrompts = ["hello", "count", "files", "shell", "background"];
const prompts = ["What can you do?", "What is in the workspace?", "Remind me in 10 minutes to stretch"];

/** @param {Me} me @param {(text: string) => void} send */
export function setUpWelcome(me, send) {
  byId("demo-note").hidden = !me.demo;
  byId("agent-choice").hidden = me.agents.length < 2;
  fill(byId("agent"), ...me.agents.map((name) => h("option", { selected: name === "default" }, name)));
  fill(byId("suggestions"), ...(me.demo ? demoPrompts : prompts).map((text) => button(text, () => send(text))));
}

/** @param {boolean} shown */
export function showWelcome(shown) {
  byId("chat").classList.toggle("fresh", shown);
  byId("welcome").hidden = byId("suggestions").hidden = !shown;
}

/** @param {Snapshot} [state] none clears the header */
export function showHeader(state) {
  const { input_tokens = 0, cached_tokens = 0, output_tokens = 0 } = state?.usage ?? {};
  const usage = byId("usage");
  setText(usage, input_tokens + output_tokens ? `${amount(input_tokens + output_tokens)} tokens` : "");
  usage.title = `${count(input_tokens, "token")} in (${cached_tokens.toLocaleString()} cached), ${output_tokens.toLocaleString()} out`;
  setText(byId("agent-name"), state?.agent ?? "");
  byId("agent-name").hidden = !state?.agent || state.agent === "default";
}

const listTasks = keyedList(byId("task-list"), (/** @type {Task & {key: string}} */ { source, text, time }) => ({
  node: h(
    "li",
    {},
    h("span", "gist", source === "agent" ? `Sub-agent: ${text}` : text),
    h("time", { dateTime: time }, moment(time)),
  ),
}));

/** @param {Task[]} tasks */
export function showTasks(tasks) {
  byId("tasks").hidden = tasks.length === 0;
  setText(byId("task-count"), `${count(tasks.length, "background task")} running`);
  listTasks(tasks.map((task) => ({ ...task, key: task.task + task.time })));
}
