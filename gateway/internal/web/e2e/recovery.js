// Reloads, restarts and lost answers.

import assert from "node:assert/strict";
import { browserTest } from "./harness.js";

browserTest("a reload in mid-answer loses and doubles nothing", async ({ page, model, send, shows }) => {
  await send("count");
  const reply = await model.next();
  reply.say("one two ");
  await shows(".markdown", "one two");
  await page.locator("#text").fill("a draft");
  await page.reload();
  await shows(".markdown", "one two");
  reply.say("three ");
  await shows(".markdown", "one two three");
  await page.evaluate(() => dispatchEvent(new Event("online"))); // a new connection, which repeats the answer so far
  reply.finish("four");
  await shows(".markdown", "one two three four");
  await shows(".bubble", "count");
  assert.equal(await page.locator("#text").inputValue(), "a draft");
});

for (const signal of /** @type {const} */ (["SIGTERM", "SIGKILL"])) {
  browserTest(`the page carries on after ${signal} in mid-answer`, async ({ page, gateway, model, send, shows }) => {
    await send("first");
    (await model.next()).say("cut");
    await shows(".markdown", "cut");
    await gateway.stop(signal);
    await shows("#connection", "Reconnecting…");
    await send("second");
    await shows(".mark .late", "Sending…");
    await gateway.start();

    const carriedOn = await model.next();
    await shows(".user[data-seq] .bubble", "first", "second");
    carriedOn.finish("whole");
    if (!carriedOn.request.includes('second"')) (await model.next()).finish("more");
    await page.locator("#stop").waitFor({ state: "hidden" });
    await shows(".divider", "Interrupted: the gateway went down");
    await shows("#connection", "");
    await page.locator(".markdown", { hasText: /^whole$/ }).waitFor();

    const seen = await page.locator(".bubble, .markdown").allTextContents();
    await page.reload();
    await shows(".bubble, .markdown", ...seen.map((text) => text.trim()));
  });
}

browserTest("a message whose receipt is lost is stored once", async ({ page, gateway, model, send, shows }) => {
  await page.route("**/messages", (route) => route.fetch().then(() => route.abort()));
  await send("once");
  (await model.next()).finish("ok");
  await shows(".bubble, .markdown", "once", "ok");
  await page.unrouteAll({ behavior: "wait" });
  const receipt = page.waitForResponse("**/messages");
  await page.reload();
  await receipt;
  await shows(".bubble, .markdown", "once", "ok");
  assert.equal((await gateway.api("GET", "sessions/main/events")).match(/"type":"message"/g)?.length, 1);
});

browserTest("unsent messages outlast a reload, in order", async ({ page, model, send, shows }) => {
  await page.route("**/messages", (route) => route.abort());
  await send("first");
  await send("second");
  await shows(".mark .late", "Sending…", "Sending…");
  await page.reload();
  await shows(".bubble", "first", "second");
  await page.unrouteAll();
  await model.next();
  await shows(".user[data-seq] .bubble", "first", "second");
});

browserTest("a session that is deleted elsewhere starts over", async ({ gateway, model, send, shows }) => {
  await send("old");
  (await model.next()).finish("gone");
  await shows(".markdown", "gone");
  await gateway.api("DELETE", "sessions/main");
  await gateway.api("POST", "sessions/main/messages", '{"text":"new"}');
  (await model.next()).finish("here");
  await shows(".bubble, .markdown", "new", "here");
});
