// Long sessions, many sessions, and scrolling.

import assert from "node:assert/strict";
import { browserTest, eventually, turns } from "./harness.js";

/** @param {number} n */
const numbered = (n) => turns(Array.from({ length: n }, (_, i) => [`question ${i}`, `**answer** ${i}`]));

/** How far the reader is from the end. @param {import("playwright-core").Page} page */
const gap = (page) => page.locator("#scroller").evaluate((e) => e.scrollHeight - e.scrollTop - e.clientHeight);

browserTest("a session of 10,000 events opens at its end and loads older ones", async ({ page, gateway }) => {
  await gateway.import("long", numbered(2500));
  await page.goto(`${gateway.url}/#/chat/long`);
  await page.getByText("answer 2499").waitFor();
  assert((await page.locator(".row").count()) < 100);
  assert((await gap(page)) < 2);

  for (let i = 0; i < 3; i++) {
    const rows = await page.locator(".row").count();
    const anchor = page.getByText((await page.locator(".bubble").nth(2).textContent()) ?? "", { exact: true });
    const top = await anchor.evaluate((node) => {
      document.querySelector("#scroller")?.scrollTo(0, 100);
      return node.getBoundingClientRect().top;
    });
    await eventually(async () => assert((await page.locator(".row").count()) > rows));
    assert(Math.abs(((await anchor.boundingBox())?.y ?? 0) - top) < 2, "the reader's place is kept");
  }
  const questions = await page.locator(".bubble").allTextContents();
  assert.deepEqual(
    questions,
    questions.map((_, i) => `question ${2500 - questions.length + i}`),
  );
});

browserTest("the view follows an answer only while the reader is at the end", async ({ page, model, send, button }) => {
  await send("write");
  const reply = await model.next();
  const write = async (/** @type {string} */ last) => {
    reply.say(`${"line\n\n".repeat(40)}${last}\n\n`);
    await page.getByText(last).waitFor();
  };
  await write("alpha");
  await eventually(async () => assert((await gap(page)) < 2));
  const top = await page.locator("#scroller").evaluate((node) => (node.scrollTop -= 200));
  await write("beta");
  assert.equal(await page.locator("#scroller").evaluate((node) => node.scrollTop), top);
  await button("Scroll to the newest message").click();
  await write("gamma");
  await eventually(async () => assert((await gap(page)) < 2));
});

browserTest("chats are listed, searched and deleted", async ({ page, gateway, shows, button }) => {
  await gateway.import("a/b #1", [...turns([["Penguins", "They like krill."]]), ...numbered(101).slice(4)]);
  await gateway.import("agent:1", [{ type: "message", source: "agent", text: "Research" }]);
  const stateless = { type: "message", source: "user", text: "Hidden", options: { scratch: true } };
  await gateway.import("scratch:1", [stateless]);
  await page.reload();
  await shows("#chat-list .name", "Penguins");
  await shows("#automatic .name", "Sub-agent: Research");

  await page.keyboard.press("Control+k");
  await page.keyboard.type("krill");
  await page.locator(".match").click();
  await shows(".found .markdown", "They like krill.");
  await page.locator("#search").press("Escape");

  await page.locator("#chat-list a").hover();
  await button("Delete Penguins").click();
  await button("Delete").click();
  await shows("#chat-list", "No chats yet");
  await shows("#title", "New chat");
});

browserTest("older chats come a page at a time", async ({ page, gateway, button }) => {
  for (let i = 0; i < 105; i++) await gateway.import(`chat ${i}`, numbered(1));
  await page.reload();
  await button("Show more").click();
  await eventually(async () => assert.equal(await page.locator(".session").count(), 105));
  await page.waitForResponse("**/api/sessions");
  assert.equal(await page.locator(".session").count(), 105);
  assert(await button("Show more").isHidden());
});
