// What a reader does on a page.

import { exec } from "node:child_process";
import { dirname } from "node:path";
import { promisify } from "node:util";

/** @typedef {import("playwright-core").Page} Page */

/** @type {{binary: string, token: string, home: string}} */
const { binary, token, home } = JSON.parse(process.env.RINGTUNE_TEST_SETTING ?? "");

/** @type {(page: Page, name: string | RegExp, within?: string) => Promise<void>} */
export async function follow(page, name, within = "body") {
  await page.locator(within).getByRole("link", { name }).first().click();
  await page.waitForLoadState();
}

/** @type {(page: Page, selector?: string) => Promise<string>} */
export const text = (page, selector = "main") => page.locator(selector).first().innerText();

/**
 * Copies the first snippet in `selector`, and runs it in a plain shell that has only the tuner's token and `variables`.
 * @param {Page} page
 * @param {string} selector
 * @param {{edit?: (script: string) => string, variables?: Record<string, string>}} [options]
 */
export async function runSnippet(page, selector, { edit, variables } = {}) {
  await page.locator(`${selector} .copy`).first().click();
  await page.getByRole("button", { name: "Copied" }).first().waitFor();
  const copied = await page.evaluate(() => navigator.clipboard.readText());
  const env = { PATH: `${dirname(binary)}:${process.env.PATH}`, HOME: home, RINGTUNE_TOKEN: token, ...variables };
  return promisify(exec)(edit?.(copied) ?? copied, { cwd: home, env });
}
