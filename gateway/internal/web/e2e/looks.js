// Each view, on a desktop and a phone.

import { browserTest, turns } from "./harness.js";
import { inspect } from "./inspect.js";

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
