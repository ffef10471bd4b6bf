// Gives each test a real gateway, a model and a page in headless Chromium.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";
import { Model } from "./model.js";

export const token = "browser-test+token/0123456789abcdef=";

const scratch = mkdtempSync(join(tmpdir(), "pulsegate-web-"));
const binary = resolve(process.env.GATEWAY_BIN ?? join(scratch, "gateway"));
if (!process.env.GATEWAY_BIN) execFileSync("go", ["build", "-o", binary, "../../../cmd/gateway"], { stdio: "inherit" });

const folders = (process.env.PATH ?? "").split(delimiter);
const executablePath = process.env.CHROMIUM ?? folders.map((dir) => join(dir, "chromium")).find(existsSync);
assert(executablePath, "install chromium, or set CHROMIUM to a browser's path");
const browser = await chromium.launch({
  executablePath,
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
});

after(async () => {
  await browser.close();
  rmSync(scratch, { recursive: true });
});

/** Repeats check until it no longer throws. @template T @param {() => T} check */
export async function eventually(check) {
  for (const deadline = Date.now() + 30_000; ; await sleep(25)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** @param {import("node:net").Server} server */
async function listen(server, port = 0) {
  await once(server.listen(port, "127.0.0.1"), "listening");
  return `127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
}

/** The port is below those that the system hands out, so it stays free while a gateway restarts. */
async function freeAddress() {
  const spare = createServer();
  const address = await listen(spare, randomInt(20_000, 30_000));
  await once(spare.close(), "close");
  return address;
}

class Gateway {
  /** @type {import("node:child_process").ChildProcess | undefined} */
  #process;
  #config = join(mkdtempSync(join(scratch, "test-")), "config.json");

  /** @param {string} address @param {object} settings */
  constructor(address, settings) {
    this.url = `http://${address}`;
    const data_dir = join(this.#config, "../data");
    writeFileSync(this.#config, JSON.stringify({ listen: address, data_dir, shutdown_grace: "10ms", ...settings }));
  }

  async start() {
    const env = { PATH: process.env.PATH, HOME: join(this.#config, ".."), GATEWAY_TOKEN: token };
    const child = spawn(binary, ["serve", "--config", this.#config], { env });
    this.#process = child;
    let log = "";
    for (const output of [child.stdout, child.stderr]) output.on("data", (data) => (log += data));
    await eventually(() => child.exitCode !== null || assert(log.includes(this.url), log));
    assert.equal(child.exitCode, null, log);
  }

  /** @param {NodeJS.Signals} signal */
  async stop(signal) {
    if (this.#process?.kill(signal)) await once(this.#process, "exit");
  }

  /** @param {string} method @param {string} path @param {string} [body] */
  async api(method, path, body) {
    const headers = { Authorization: `Bearer ${token}`, Connection: "close" };
    const response = await fetch(`${this.url}/api/${path}`, { method, body, headers });
    const text = await response.text();
    assert(response.ok, text);
    return text;
  }

  /** Stores a session. @param {string} name @param {Partial<LogEvent>[]} events */
  import(name, events, time = new Date()) {
    const lines = [
      { type: "archive", format: 1 },
      { type: "session", name, agent: "default", title: events[0]?.text, seq: events.length },
      ...events.map((event, i) => ({ ...event, seq: i + 1, time })),
      { type: "end" },
    ];
    return this.api("POST", "import", lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
  }
}

/** The four events of each plain turn. @param {[question: string, answer: string][]} pairs */
export const turns = (pairs) =>
  pairs.flatMap(([question, answer], i) => [
    { type: "message", source: "user", id: "", text: question },
    { type: "turn_start", messages: [4 * i + 1] },
    { type: "assistant", text: answer },
    { type: "turn_end", status: "done" },
  ]);

/** @param {import("playwright-core").Page} page @param {Gateway} gateway @param {Model} model */
function fixture(page, gateway, model) {
  return {
    page,
    gateway,
    model,
    /** @param {string} name */
    button: (name) => page.getByRole("button", { name, exact: true }),
    /** @param {string} text */
    async send(text) {
      await page.locator("#text").fill(text);
      await page.locator("#text").press("Enter");
    },
    /** Waits until the elements that match hold these texts. @param {string} selector @param {string[]} texts */
    shows: (selector, ...texts) =>
      eventually(async () => {
        const found = await page.locator(selector).allTextContents();
        assert.deepEqual(
          found.map((text) => text.trim()),
          texts,
        );
      }),
  };
}

/**
 * Declares a test that starts signed in. It fails if the page throws, breaks
 * its content security policy, calls another site or puts the token in a URL.
 * @param {string} name
 * @param {(context: ReturnType<typeof fixture>) => Promise<unknown>} body
 * @param {{config?: object, browser?: import("playwright-core").BrowserContextOptions}} [options]
 */
export function browserTest(name, body, options = {}) {
  test(name, { timeout: 180_000 }, async (t) => {
    const model = new Model();
    const base_url = `http://${await listen(model.server)}/v1`;
    const config = { model: { base_url, name: "test" }, tools: { exec: { mode: "ask" } }, ...options.config };
    const gateway = new Gateway(await eventually(freeAddress), config);
    const permissions = ["clipboard-read", "clipboard-write"];
    const context = await browser.newContext({ permissions, locale: "en-US", ...options.browser });
    t.after(async () => {
      await context.close();
      await gateway.stop("SIGTERM");
      model.server.close().closeAllConnections();
    });
    await gateway.start();

    const page = await context.newPage();
    /** @type {unknown[]} */
    const faults = [];
    const checkURL = (/** @type {string} */ url) => {
      const own = new URL(url).host === new URL(gateway.url).host;
      if (!own || url.split("#")[0]?.includes("browser-test")) faults.push(url);
    };
    page.on("pageerror", (error) => faults.push(error));
    page.on("console", (line) => /Content Security|Trusted/i.test(line.text()) && faults.push(line.text()));
    page.on("request", (request) => checkURL(request.url()));
    page.on("websocket", (socket) => checkURL(socket.url()));
    await page.goto(`${gateway.url}/#token=${encodeURIComponent(token)}`);
    await page.locator("#welcome").waitFor();
    await body(fixture(page, gateway, model));
    assert.deepEqual(faults, []);
  });
}
