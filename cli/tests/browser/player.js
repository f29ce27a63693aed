// The player of algorithms. cli/tests/cli/browser.rs starts a tuner, and then this.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { text } from "./actions.js";
import { checkLooks, closeBrowser, visit } from "./visitor.js";

/** @typedef {import("playwright-core").Page} Page */

/** @type {{url: string}} */
const { url } = JSON.parse(process.env.RINGTUNE_TEST_SETTING ?? "");

after(closeBrowser);

const PHONE = { width: 360, height: 640 };

/** @type {(page: Page, name: string) => import("playwright-core").Locator} */
const button = (page, name) => page.getByRole("button", { name, exact: true });

test("each step says who sends what to whom, and why", () =>
  visit(`${url}/algorithms?algorithm=Ring&ranks=3`, async (page) => {
    await checkLooks(page);
    await button(page, "Next").click();
    assert.match(await text(page, "#narration"), /^Start\. .*need the reduction.*sends only to the next/);
    await button(page, "Next").click();
    const first = await text(page, "#narration");
    assert.match(first, /^Step 1\. Each receiver reduces/);
    assert.match(first, /Rank 0 sends block \d to rank 1, to be reduced, which joins the data of ranks 0-1\./);
    assert.equal(first.match(/Rank \d sends/g)?.length, 3);
    assert.equal(await page.locator(".transfer:visible").count(), 3);
    await button(page, "Next").click();
    await button(page, "Next").click();
    assert.match(await text(page, "#narration"), /^Step 3\. Finished blocks[^]*to hand over the finished result/);
    await checkLooks(page);
  }));

test("Next stays in one place, and the page keeps its scroll position", () =>
  visit(url, async (page) => {
    for (const size of [{ width: 1280, height: 800 }, PHONE]) {
      for (const query of ["algorithm=Tree&ranks=8", "algorithm=Ring&ranks=4"]) {
        await page.setViewportSize(size);
        await page.goto(`${url}/algorithms?${query}`);
        await button(page, "Next").evaluate((next) => next.scrollIntoView());
        await page.locator("#schedule .scroll").evaluate((region) => (region.scrollLeft = 200));
        const place = async () => ({
          next: await button(page, "Next").boundingBox(),
          scrolled: await page.evaluate(() => [scrollY, document.querySelector("#schedule .scroll")?.scrollLeft]),
        });
        const [start, frames] = [await place(), await page.locator(".frame").count()];
        for (let step = 0; step <= frames; step++) {
          await page.mouse.click((start.next?.x ?? 0) + 10, (start.next?.y ?? 0) + 10);
          assert.deepEqual(await place(), start, `${query}, ${size.width} wide, step ${step}`);
        }
        assert.equal(await text(page, "#position"), `Step ${frames - 1} of ${frames - 1}`);
      }
    }
  }));

test("arrow keys and Back go through the steps", () =>
  visit(`${url}/algorithms?algorithm=HalvingDoubling`, async (page) => {
    await button(page, "Back").click();
    assert.equal(await text(page, "#position"), "Step 4 of 4");
    await button(page, "Back").click();
    await page.keyboard.press("ArrowLeft");
    assert.equal(await text(page, "#position"), "Step 2 of 4");
    await page.keyboard.press("ArrowRight");
    await page.reload();
    assert.equal(await text(page, "#position"), "Step 3 of 4");
    await button(page, "All steps").click();
    assert.equal(await page.locator(".transfer:visible").count(), 16);
  }));

test("choosing keeps the focus and the scroll position, and the browser's Back undoes it", () =>
  visit(`${url}/algorithms`, async (page) => {
    await page.setViewportSize(PHONE);
    await page.keyboard.press("ArrowRight");
    await page.keyboard.press("ArrowRight");
    await page.getByLabel("Algorithm").focus();
    await page.evaluate(() => scrollTo(0, 120));
    for (const name of ["Tree", "DoubleBinaryTree"]) {
      await page.keyboard.press("ArrowDown");
      await page.getByRole("heading", { name: `AllReduce by ${name}` }).waitFor();
      assert.equal(await page.evaluate(() => scrollY), 120);
    }
    for (const name of ["Tree", "Ring"]) {
      await page.goBack();
      await page.getByRole("heading", { name: `AllReduce by ${name}` }).waitFor();
      assert.equal(await page.getByLabel("Algorithm").inputValue(), name);
    }
    assert.equal(await text(page, "#position"), "Step 1 of 6");
  }));
