// Chatting, stopping and approving.

import assert from "node:assert/strict";
import { browserTest, eventually } from "./harness.js";

const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

browserTest("an answer streams as Markdown", async ({ page, model, send, shows, button }) => {
  await send("Show me *code*");
  const reply = await model.next();
  reply.say("Here is **one**:\n\n```go\nif a < b {\n\n");
  await shows(".markdown strong", "one");
  await shows("#chat-list .name", "Show me *code*");
  await page.getByRole("img", { name: "running" }).waitFor();
  reply.say("}\n");
  await shows(".code pre", "if a < b {\n\n}");
  reply.finish("```\n\nDone.");
  await shows("#usage", "1.5K tokens");
  await shows(".markdown > p", "Here is one:", "Done.");
  await shows(".bubble", "Show me *code*");
  await button("Copy code").click();
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), "if a < b {\n\n}");
  await send("/help");
  await page.locator(".notice", { hasText: "/stop:" }).waitFor();
});

browserTest("Esc stops a turn and holds what waits", async ({ page, model, send, shows, button }) => {
  await send("first");
  const reply = await model.next();
  reply.say("so far");
  await shows(".markdown", "so far");
  await send("second");
  await shows(".pending .mark", "Waiting for the agent");
  await page.keyboard.press("Escape");
  await reply.closed;
  await shows(".divider", "Stopped");
  await page.reload();
  await shows(".pending .mark", "Held by the stop. It goes with your next message.");
  await shows(".markdown", "so far");

  await send("third");
  const next = await model.next();
  assert.match(next.request, /second.*third/);
  await shows(".pending");
  await shows(".bubble", "first", "second", "third");
  await button("Stop").click();
  await shows(".divider", "Stopped", "Stopped");
  await button("Stop").waitFor({ state: "hidden" });
});

browserTest("/new drops what waits, and a failed turn says why", async ({ page, model, send, shows }) => {
  await send("first");
  (await model.next()).think("hmm");
  await shows(".reasoning p", "hmm");
  await send("second");
  await send("/new");
  await shows(".pending .mark", "Dropped by /new");
  await send("third");
  (await model.next()).refuse("Out of credit.");
  await page.locator(".note.error", { hasText: "Out of credit." }).waitFor();
});

browserTest(
  "a new chat goes to the chosen agent",
  async ({ page, model, send, shows, button }) => {
    await button("New chat").click();
    await page.getByLabel("Agent").selectOption("poet");
    await send("hello");
    assert.match((await model.next()).request, /Answer in verse/);
    await shows("#agent-name", "poet");
    assert.match(page.url(), /#\/chat\/web-/);
  },
  { config: { agents: { poet: { prompt: "Answer in verse." } } } },
);

browserTest("a call waits for approval", async ({ page, model, send, shows, button }) => {
  await send("run it");
  (await model.next()).call(["exec", { command: "echo $((6 * 7)) # \u202e" }]);
  await shows(".state", "Needs approval");
  await page.reload();
  await shows(".field pre", "echo $((6 * 7)) # \\u{202e}");
  await button("Approve").click();
  (await model.next()).call(["exec", { command: "echo no" }]);
  await button("Deny").click();
  (await model.next()).finish("fine");
  await shows(".markdown", "fine");
  const [approved = "", denied = ""] = await page.locator(".state").allTextContents();
  assert.match(approved, /^<?[\d.]+ m?s$/);
  assert.match(denied, /^Denied/);
  await page.locator("[data-phase=ok] summary").click();
  await shows("[data-phase=ok] .field:last-child pre", "42");
});

browserTest("a background task shows until it is stopped", async ({ page, model, send, shows, button }) => {
  await send("start it");
  (await model.next()).call(["background_run", { command: "sleep 100" }]);
  await button("Approve").click();
  (await model.next()).finish("started");
  await shows("#task-count", "1 background task running");
  await page.reload();
  await shows("#task-list .gist", "sleep 100");
  await button("Stop").click();
  await page.locator("#tasks").waitFor({ state: "hidden" });
});

browserTest("a pasted image reaches the model", async ({ page, model, send }) => {
  await page.locator("#text").evaluate((node, data) => {
    const clipboardData = new DataTransfer();
    const bytes = Uint8Array.from(atob(data), (c) => c.charCodeAt(0));
    clipboardData.items.add(new File([bytes], "a.png", { type: "image/png" }));
    node.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
  }, pixel);
  await page.locator(".attachment .file:enabled").waitFor();
  await send("what is this?");
  assert((await model.next()).request.includes(pixel));
  await page.locator(".user[data-seq] .thumbnail").click();
  await page.locator("#viewer img").waitFor();
});

browserTest("a file makes the round trip", async ({ page, model, send }) => {
  await page.locator("#files").setInputFiles({ name: "a.html", mimeType: "text/html", buffer: Buffer.from("<p>tea") });
  await page.locator(".attachment .file:enabled").waitFor();
  await send("send it back");
  const reply = await model.next();
  reply.call(["send_file", { path: reply.request.match(/uploads\/\w+\/a\.html/)?.[0] }]);
  const [download] = await Promise.all([page.waitForEvent("download"), page.locator(".step .file").click()]);
  assert.equal(download.suggestedFilename(), "a.html");
  assert.equal(Buffer.concat(await (await download.createReadStream()).toArray()).toString(), "<p>tea");
});

browserTest("a stop does not wait for a message with files", async ({ page, model, send, shows, button }) => {
  await send("work");
  await model.next();
  await page.route("**/messages", (route) => (route.request().postDataJSON().files?.length ? null : route.continue()));
  await page.locator("#files").setInputFiles({ name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("tea") });
  await page.locator(".attachment .file:enabled").waitFor();
  await Promise.all([page.waitForRequest("**/messages"), send("listen")]);
  await page.locator("#stop").click();
  await shows(".divider", "Stopped");
  await page.getByText("Stopped before it was sent.").waitFor();
  await page.unrouteAll();
  await button("Retry").click();
  assert.match((await model.next()).request, /a\.txt/);
});

browserTest("a refused message stays until it is discarded", async ({ page, send, shows, button }) => {
  await page.route("**/messages", (route) => route.fulfill({ status: 400, json: { error: { message: "no" } } }));
  await send("look");
  await page.getByText("Not sent:").waitFor();
  await page.reload();
  await shows(".bubble", "look");
  await button("Discard").click();
  await shows(".bubble");
});

browserTest("hostile Markdown stays text", async ({ page, gateway, model, send, shows }) => {
  const markup = `<img src="${gateway.url}/leak" onerror="document.title='owned'"><script>document.title='owned'</script>`;
  /** @type {string[]} */
  const leaks = [];
  page.on("request", (request) => request.url().includes("leak") && leaks.push(request.url()));
  await send(markup);
  (await model.next()).call([markup, { [markup]: markup }]);
  const reply = await model.next();
  const lines = [
    markup,
    "[a](javascript:alert(1))",
    `![b](${gateway.url}/leak)`,
    `\`\`\`"><svg/onload=c>\n${markup}\n\`\`\``,
  ];
  reply.say(lines.join("\n\n"));
  const check = async () => {
    await shows(".markdown > p", markup, "a", "b");
    await shows(".markdown a", "b");
    await shows(".code pre", markup);
    await shows(".bubble", markup);
    assert.equal(await page.locator("#rows :is(img, script), #chats img, [onerror], [onload]").count(), 0);
  };
  await page.locator(".step summary").click();
  await check();
  reply.finish();
  await page.locator(".answer-foot").waitFor();
  await page.reload();
  await check();
  assert.deepEqual(leaks, []);
});

browserTest("streaming renders little more than the answer's length", async ({ page, model, send }) => {
  let rendered = 0;
  page.on("request", (request) => {
    if (request.url().endsWith("/render")) rendered += request.postData()?.length ?? 0;
  });
  await send("write");
  const reply = await model.next();
  let length = 0;
  for (let i = 0; i < 120; i++) {
    // Paragraphs, and then one block that does not end.
    const piece = `${i === 30 ? "```\n" : ""}${"word ".repeat(200)}end${i}\n\n`;
    length += piece.length;
    reply.say(piece);
    await eventually(async () => assert((await page.locator(".markdown").textContent())?.includes(`end${i}`)));
  }
  assert(rendered < 10 * length, `${rendered} characters were rendered for ${length}`);
});

browserTest(
  "a message carries the browser's time zone",
  async ({ gateway, model, send }) => {
    await send("hello");
    await model.next();
    assert.match(await gateway.api("GET", "sessions/main/events"), /"timezone":"America\/New_York"/);
  },
  { browser: { timezoneId: "America/New_York" } },
);
