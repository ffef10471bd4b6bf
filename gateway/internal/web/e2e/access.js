// Signing in, and the status view.

import assert from "node:assert/strict";
import { browserTest, token } from "./harness.js";

const guest = "guest-token-0123456789abcdef";

browserTest(
  "the token leaves the address bar, and signing out forgets it",
  async ({ page, gateway, shows, button }) => {
    assert.equal(page.url(), `${gateway.url}/`);
    await button("Sign out").click();
    const field = page.getByLabel("Token");
    await field.waitFor();
    assert(!(await page.evaluate(() => JSON.stringify(localStorage))).includes(token));
    await field.fill("wrong");
    await field.press("Enter");
    await shows("#login-error", "That token is wrong or has expired.");
    await field.fill(guest);
    await field.press("Enter");
    await page.getByRole("link", { name: "Status" }).click();
    await shows("#status h2", "Schedules");
  },
  { config: { users: { guest: { token: guest } } } },
);

browserTest(
  "a sign-in on another tab leaves nothing of the last user on this one",
  async ({ page, gateway, model, send, shows }) => {
    await send("private words");
    (await model.next()).finish("a private answer");
    await shows(".markdown", "a private answer");
    await page.locator("#text").fill("a private draft");
    const other = await page.context().newPage();
    await other.goto(`${gateway.url}/#token=${guest}`);
    await page.locator("#welcome").waitFor();
    assert.equal(await page.locator("#text").inputValue(), "");
  },
  { config: { users: { guest: { token: guest } } } },
);

browserTest(
  "the status view drives heartbeats and schedules",
  async ({ page, model, send, shows, button }) => {
    await send("remind me");
    (await model.next()).call(["schedule", { action: "add", prompt: "Stretch", every_seconds: 7200 }]);
    (await model.next()).finish("set");
    await shows(".markdown", "set");

    await page.getByRole("link", { name: "Status" }).click();
    for (const title of ["default", "Stretch"]) {
      const card = page.locator(".card", { has: page.getByRole("heading", { name: title }) });
      await card.getByRole("button", { name: "Pause" }).click();
      await card.getByRole("button", { name: "Resume" }).click();
      await card.getByRole("button", { name: "Pause" }).waitFor();
    }
    await button("Wake now").click();
    (await model.next()).finish("The disk is full.");
    await shows(".outcome", "The disk is full.");
    await shows(".card-head .badge", "running", "failed");

    await page.getByText("Every 2 hours").waitFor();
    await page.locator("#status").getByRole("button", { name: "Delete" }).click();
    await page.locator("#confirm-yes").click();
    await shows(".card h3", "default", "broken");
    await page.goBack();
    await shows(".report .markdown", "The disk is full.");
  },
  {
    config: {
      agents: { default: { heartbeat: { interval: "1h", mission: "Check the disk." } } },
      mcpServers: { broken: { command: "false" } },
    },
  },
);
