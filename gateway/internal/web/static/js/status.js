// The status view: heartbeats, schedules, MCP servers and chat apps.

import { call, maxMarkdown, render } from "./api.js";
import { Markdown } from "./chat/markdown.js";
import { button, byId, fill, h, keepFresh } from "./lib/dom.js";
import { confirmDeletion, toast } from "./lib/feedback.js";
import { count, interval, moment, reason } from "./lib/format.js";
import { icon } from "./lib/icons.js";
import { chatLink } from "./route.js";

/** @typedef {import("./lib/dom.js").Child} Child */
/** @typedef {(method: string, path: string, body?: object) => Promise<unknown>} Act */

const root = byId("status-sections");

/** Returns the function that brings the view up to date. @param {Me} me */
export function startStatus(me) {
  let shown = "";
  /** @type {Act} */
  const act = (method, path, body) => call(method, path, body).then(refresh, toast);

  async function refresh() {
    if (byId("status").hidden) return;
    const data = await load(me).catch(reason);
    if (JSON.stringify(data) === shown) return;
    shown = JSON.stringify(data);
    if (typeof data === "string") return fill(root, h("p", "empty", data));
    const { status, runs, schedules } = data;
    const beats = status?.heartbeats.map((beat, i) => heartbeatCard(beat, runs[i] ?? [], act));
    const jobs = schedules.map((job) => scheduleCard(job, act));
    redraw(
      section("Heartbeats", "None yet. Give an agent a heartbeat block in the config, and it wakes by itself.", beats),
      section("Schedules", "None yet. Ask the agent for a reminder or a recurring job.", jobs),
      section("MCP servers", "None yet. Add them under mcpServers in the config.", status?.mcp.map(serverCard)),
      section("Chat apps", "None yet. Connect Telegram or Slack in the config.", status?.channels.map(channelCard)),
    );
  }

  keepFresh(refresh);
  return refresh;
}

/** @param {Me} me */
async function load(me) {
  /** @type {[Status | null, {schedules: Schedule[]}]} */
  const [status, { schedules }] = await Promise.all([
    me.owner ? call("GET", "status") : null,
    call("GET", "schedules"),
  ]);
  return { status, schedules, runs: await Promise.all((status?.heartbeats ?? []).map(loadRuns)) };
}

/** @param {Heartbeat} beat */
async function loadRuns(beat) {
  /** @type {{runs: Run[]}} */
  const { runs } = await call("GET", `${beatPath(beat)}/runs`);
  const recent = runs.slice(0, 10);
  const html = await render(recent.map((run) => run.report?.slice(0, maxMarkdown) ?? ""));
  return recent.map((run, i) => ({ ...run, html: html[i] }));
}

/** Keeps the focus, and what is unfolded, in the same places. @param {Child[]} sections */
function redraw(...sections) {
  const controls = () => [.../** @type {NodeListOf<HTMLElement>} */ (root.querySelectorAll("a, button, summary"))];
  const focused = controls().findIndex((node) => node.matches(":focus"));
  const open = [...root.querySelectorAll("details[open]")].map((node) => node.id);
  fill(root, ...sections);
  for (const details of root.querySelectorAll("details")) details.open = open.includes(details.id);
  controls()[focused]?.focus({ preventScroll: true });
}

/** @param {string} title @param {string} empty @param {HTMLElement[] | undefined} cards none if the user may not see them */
function section(title, empty, cards) {
  return cards && h("section", {}, h("h2", {}, title), ...(cards.length ? cards : [h("p", "empty", empty)]));
}

/** @param {Child} name @param {string} state @param {Child[]} actions @param {Child[]} body */
function card(name, state, actions, ...body) {
  const head = h("div", "card-head", h("h3", {}, name), badge(state), h("div", "buttons", ...actions));
  return h("article", "card", head, ...body);
}

/** @param {string} state */
const badge = (state) => state && h("span", `badge ${state}`, state.replace("_", " "));

/** @param {(string | false | null | undefined)[]} list */
const facts = (...list) => h("p", "facts", list.filter(Boolean).join(" · "));

/** @param {string | undefined} text */
const fault = (text) => text && h("p", "fault", text);

/** @param {string} id @param {string} label @param {Child} body */
const folded = (id, label, body) => h("details", { id }, h("summary", {}, icon("chevron"), label), body);

/** @param {Heartbeat} beat */
const beatPath = (beat) => `heartbeats/${encodeURIComponent(beat.name)}`;

/** @param {Heartbeat} beat @param {Run[]} runs @param {Act} act */
function heartbeatCard(beat, runs, act) {
  const order = (/** @type {string} */ label, /** @type {string} */ verb) =>
    button(label, () => act("POST", `${beatPath(beat)}/${verb}`));
  const idle = beat.enabled ? "paused" : "disabled";
  return card(
    h("a", { href: chatLink(`heartbeat:${beat.name}`) }, beat.name),
    beat.degraded ? "failed" : beat.running ? beat.problem || "running" : idle,
    beat.enabled ? [order("Wake now", "wake"), beat.running ? order("Pause", "pause") : order("Resume", "resume")] : [],
    facts(
      count(beat.ticks, "tick"),
      count(beat.actions, "run"),
      beat.last_tick && `last tick ${moment(beat.last_tick)}`,
    ),
    fault(beat.problem_detail),
    fault(beat.last_error),
    runs.length > 0 && folded(`runs-${beat.name}`, "Recent runs", h("ul", "runs", ...runs.map(runLine))),
  );
}

/** @param {Run} run */
function runLine(run) {
  const report = new Markdown();
  report.show(run.report ?? "", true, run.html);
  const outcome = run.report ? report.node : run.status === "done" && "Nothing to report.";
  const lines = h("div", "outcome", fault(run.error), outcome);
  return h("li", {}, badge(run.status || "running"), facts(moment(run.time), run.reason), lines);
}

/** @param {Schedule} job @param {Act} act */
function scheduleCard(job, act) {
  const path = `schedules/${encodeURIComponent(job.id)}`;
  const remove = async () => {
    if (await confirmDeletion("Delete this schedule?", job.prompt)) await act("DELETE", path);
  };
  const when = job.cron ? `Cron ${job.cron}` : job.every_seconds ? `Every ${interval(job.every_seconds)}` : "Once";
  const next = job.next ? `next ${moment(job.next)}` : !job.paused && "finished";
  return card(
    job.prompt,
    job.paused ? "paused" : "",
    [
      button("Run now", () => act("POST", `${path}/run`)),
      button(job.paused ? "Resume" : "Pause", () => act("PATCH", path, { paused: !job.paused })),
      !job.configured && button("Delete", remove),
    ],
    facts(when, job.timezone, next, job.configured && "from the config"),
  );
}

/** @param {McpServer} server */
function serverCard({ name, state, tools, error, stderr }) {
  return card(
    name,
    state,
    [],
    fault(error),
    stderr && folded(`stderr-${name}`, "Its last output", h("pre", {}, stderr)),
    tools.length > 0 && folded(`tools-${name}`, count(tools.length, "tool"), h("pre", {}, tools.join("\n"))),
  );
}

/** @param {Channel} channel */
function channelCard({ name, state, bot, error, send_error }) {
  return card(name, state, [], bot && facts(bot), fault(error), fault(send_error));
}
