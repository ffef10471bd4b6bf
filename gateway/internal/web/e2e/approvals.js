// Approvals, and the events that tell what became of things.

import assert from "node:assert/strict";
import { browserTest, turns } from "./harness.js";
import { inspect } from "./inspect.js";

browserTest("an approval outlasts a restart and many later events", async ({ page, gateway, model, ...ui }) => {
  await ui.send("run it");
  (await model.next()).call(["exec", { command: "echo $((6 * 7))" }]);
  await ui.shows(".question", "Allow this call to exec?");
  for (let i = 0; i < 160; i++) await gateway.api("PATCH", "sessions/main", JSON.stringify({ title: `name ${i}` }));
  await ui.shows("#title", "name 159");
  await gateway.stop("SIGKILL");
  await gateway.start();
  await page.reload();
  await ui.shows(".approval pre", "echo $((6 * 7))");
  await ui.button("Approve").click();
  assert.match((await model.next()).request, /"42/);
  await ui.shows(".approval");
});

browserTest(
  "an expired approval says so",
  async ({ model, send, shows }) => {
    await send("run it");
    (await model.next()).call(["exec", { command: "true" }]);
    await shows(".divider", "The approval for exec has expired");
    await shows(".approval");
  },
  { config: { tools: { exec: { mode: "ask" }, approval_timeout: "1s" } } },
);

// The test plays the gateway's part here, so that allowing a host reaches none.
browserTest("a task's hosts are answered one by one, after its turn", async ({ page, shows, button }) => {
  const args = { command: "npm run deploy" };
  const asked = { type: "approval", call: "c", name: "background_run", args, node: 1 };
  const events = [
    { type: "message", source: "user", text: "Deploy the site" },
    { type: "turn_start", messages: [1] },
    { type: "assistant", tool_calls: [{ id: "c", name: "background_run", args }] },
    { ...asked, host: "api.example.com" },
    { type: "tool_result", call: "c", name: "background_run", status: "ok" },
    { type: "turn_end", status: "done" },
    { ...asked, host: "cdn.example.com" },
  ];
  let seq = 0;
  /** @type {(frame: object) => void} */
  let push = () => {};
  const store = (/** @type {object} */ event) => push({ ...event, seq: ++seq, time: new Date() });
  await page.routeWebSocket(/\/ws\?/, (socket) => {
    push = (frame) => socket.send(JSON.stringify(frame));
    events.forEach(store);
  });
  await page.route("**/approve", (route) => route.fulfill({ status: 204 }));
  await page.reload();
  await shows(".question", "Let background_run reach api.example.com?", "Let background_run reach cdn.example.com?");
  await inspect(page, "host-approval");

  const answer = page.waitForRequest("**/approve");
  await button("Always allow").last().click();
  assert.deepEqual((await answer).postDataJSON(), { call: "c", seq: 7, allow: true, always: true });
  store({ type: "decision", call: "c", host: "cdn.example.com", status: "ok", always: true });
  await shows(".question", "Let background_run reach api.example.com?");
  store({ type: "decision", call: "c", host: "api.example.com", status: "cancelled" });
  await shows(".divider", "cdn.example.com is allowed from now on", "The approval for api.example.com was cancelled");
  push({ type: "notice", text: "Trying again." });
  await shows(".notice", "Trying again.");
});

browserTest("notices, details and withdrawn messages show", async ({ page, gateway, shows }) => {
  await gateway.import("main", [
    ...turns([["one", "two"]]),
    { type: "notice", text: "An image was dropped." },
    { type: "retry" },
    { type: "turn_start", messages: [] },
    { type: "message", source: "user", text: "never mind" },
    { type: "withdrawn", messages: [8] },
    { type: "turn_end", status: "error", error: "No model.", detail: "status 404" },
    { type: "turn_start", messages: [] },
    { type: "turn_end", status: "stopped", error: "grep may still run" },
    { type: "fork", name: "first" },
  ]);
  await page.reload();
  await shows(".notice", "An image was dropped.", "Stopped: grep may still run");
  await shows(".note.error", "No model.\nstatus 404");
  await shows(".mark:not(:empty)", "Withdrawn");
  await shows(".divider", "Answering again", "Forked from first");
});

browserTest("a session is labelled by its kind, not its key", async ({ page, gateway, shows }) => {
  await gateway.api("PATCH", "sessions/schedule:notes", '{"title":"Mine"}');
  await page.reload();
  await shows("#chat-list .name", "Mine");
});
