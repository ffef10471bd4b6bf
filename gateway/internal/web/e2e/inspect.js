// Checks a view in light and dark: it fits, and axe finds nothing against it.
// With SCREENSHOTS set to a folder, a picture of each goes there.

import assert from "node:assert/strict";
import { join } from "node:path";
import axe from "axe-core";

/** @param {import("playwright-core").Page} page @param {string} name */
export async function inspect(page, name) {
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
