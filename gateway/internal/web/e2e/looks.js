// Each view in light and dark, on a desktop and a phone: it fits, and axe finds nothing against it.
// With SCREENSHOTS set to a folder, a picture of each goes there.

import assert from "node:assert/strict";
import { join } from "node:path";
import axe from "axe-core";
import { browserTest, turns } from "./harness.js";

const answer = `Two things fill the disk, and both are safe to clear:

| Folder | Why it grows | Size |
| --- | --- | ---: |
| \`logs/\` | Rotation is off | 18.2 GB |
| \`cache/build\` | Old builds are never removed | 6.4 GB |

This keeps **two weeks** of logs from now on:

\`\`\`sh
# run once a day
find logs -name "*.log" -mtime +14 -delete
\`\`\``;

const earlier = [
  "Release notes for 2.4",
  "Plan a weekend in Lisbon",
  "Compare three backup tools",
  "Fix the flaky login test",
];

const screens = {
  desktop: { viewport: { width: 1280, height: 860 } },
  phone: { viewport: { width: 375, height: 760 }, isMobile: true, hasTouch: true },
};

/** @param {import("playwright-core").Page} page @param {string} name */
async function inspect(page, name) {
  await page.evaluate(axe.source);
  for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
    await page.emulateMedia({ colorScheme });
    const folder = process.env.SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `${name}-${colorScheme}.png`) });
    /** @type {axe.AxeResults} */
    const { violations } = await page.evaluate("axe.run({ preload: false })");
    const faults = violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`));
    assert.deepEqual(faults, [], `${name}, ${colorScheme}`);
  }
  const fits = (/** @type {Element[]} */ all) => all.every((node) => node.scrollWidth <= node.clientWidth);
  assert(await page.locator("html, #main, #scroller, #status").evaluateAll(fits), `${name} is too wide`);
}

for (const [screen, device] of Object.entries(screens)) {
  browserTest(
    `every view is fit for a ${screen}`,
    async ({ page, gateway, model, shows, button }) => {
      const openSidebar = async () => screen === "phone" && (await button("Show the sidebar").click());
      const send = async (/** @type {string} */ text) => {
        await page.locator("#text").fill(text);
        await button("Send").click();
      };
      await inspect(page, `${screen}-welcome`);

      for (const [i, title] of earlier.entries()) {
        await gateway.import(`old ${i}`, turns([[title, "ok"]]), new Date(Date.now() - i * 86_400_000));
      }
      await send("Why is the disk nearly full?");
      (await model.next()).call(["grep", { pattern: "rotate|max_age" }], ["list_dir", { path: "." }]);
      (await model.next()).finish(answer);
      await page.locator(".answer-foot").waitFor();
      await page.locator(".code").waitFor();
      await page.locator("#chat-list .spinner").first().waitFor({ state: "hidden" });
      await inspect(page, `${screen}-chat`);

      await gateway.api("POST", "heartbeats/default/wake");
      (await model.next()).finish("The disk is at **91%**, up from 84% yesterday.");
      await page.locator(".report").waitFor();
      await send("Clear the old logs.");
      (await model.next()).call(["exec", { command: 'find logs -name "*.log" -mtime +14 -delete' }]);
      await button("Approve").waitFor();
      await send("And the build cache too.");
      await shows(".pending .mark", "Waiting for the agent");
      await inspect(page, `${screen}-approval`);

      await openSidebar();
      if (screen === "phone") await inspect(page, "phone-sidebar");
      await page.getByRole("link", { name: "Status" }).click();
      await page.getByText("Recent runs").click();
      await inspect(page, `${screen}-status`);

      await openSidebar();
      await button("Sign out").click();
      await page.getByLabel("Token").waitFor();
      await inspect(page, `${screen}-login`);
    },
    {
      config: { agents: { default: { heartbeat: { interval: "1h", mission: "Check the disk." } } } },
      browser: { ...device, reducedMotion: "reduce", deviceScaleFactor: process.env.SCREENSHOTS ? 1.5 : 1 },
    },
  );
}
