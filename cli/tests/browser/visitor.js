// A Chromium, and what must hold on every page that it shows.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";

import axe from "axe-core";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

const browser = await chromium.launch({
  executablePath: execSync("command -v chromium", { encoding: "utf8" }).trim(),
  args: ["--disable-background-networking", "--disable-component-update", "--disable-quic"],
});

export const closeBrowser = () => browser.close();

/**
 * Runs `work` on the page at `url`. Any message on the console that is not `expected` fails it, as does any request
 * for something other than a page of the same site.
 * @param {string} url
 * @param {(page: Page) => Promise<void>} work
 * @param {RegExp} [expected]
 */
export async function visit(url, work, expected) {
  const context = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"] });
  context.setDefaultTimeout(120_000);
  const page = await context.newPage();
  /** @type {string[]} */
  const faults = [];
  page.on("console", (message) => expected?.test(message.text()) || faults.push(`${page.url()}: ${message.text()}`));
  page.on("pageerror", (error) => faults.push(`${page.url()}: ${error}`));
  page.on("request", (request) => {
    const isOwn = new URL(request.url()).origin === new URL(url).origin;
    if (!isOwn || !["document", "fetch"].includes(request.resourceType())) faults.push(`it loads ${request.url()}`);
  });
  try {
    await page.goto(url);
    await work(page);
  } finally {
    await context.close();
  }
  assert.deepEqual(faults, []);
}

/** The columns of tables that have nothing in them, and the rows that have nothing but a name. It runs in the page. */
function blanks() {
  const isBlank = (/** @type {Element} */ cell) => !cell.textContent?.trim() && !cell.querySelector("svg");
  return Array.from(document.querySelectorAll("table:not(.heat)")).flatMap((table) => {
    const rows = Array.from(table.querySelectorAll("tbody tr"), (row) => Array.from(row.children));
    const columns = Array.from(table.querySelectorAll("th")).filter((_, at) => rows.every((row) => isBlank(row[at])));
    const names = rows.filter((row) => row.slice(1).every(isBlank)).map(([name]) => name);
    return [...columns, ...names].map((cell) => cell.textContent);
  });
}

/**
 * With all of it unfolded, the page fits a laptop and a phone, and is accessible in light and in dark.
 * @param {Page} page
 */
export async function checkLooks(page) {
  await page.evaluate(() => document.querySelectorAll("details").forEach((details) => (details.open = true)));
  assert.deepEqual(await page.evaluate(blanks), [], page.url());
  assert.doesNotMatch(await page.locator("main").innerText(), /\brevision 0\b|\bNaN\b/i, page.url());
  await page.evaluate(axe.source);
  const grounds = new Set();
  for (const [colorScheme, width] of /** @type {const} */ ([
    ["light", 1280],
    ["dark", 360],
  ])) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    const where = `${page.url()}, ${colorScheme}, ${width} wide`;
    assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= width, `${where} is too wide`);
    /** @type {import("axe-core").AxeResults} */
    const { violations } = await page.evaluate("axe.run({ exclude: ['svg *'] }, { resultTypes: ['violations'] })");
    const describe = (/** @type {import("axe-core").Result} */ { id, nodes: [first] }) =>
      `${id}: ${first.html} ${first.failureSummary}`;
    assert.deepEqual(violations.map(describe), [], where);
    grounds.add(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
  }
  assert.equal(grounds.size, 2);
  assert.equal(await page.locator(".injected, main img").count(), 0, page.url());
}
