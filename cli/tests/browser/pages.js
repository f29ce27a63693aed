// The pages as their user meets them. cli/tests/cli/browser.rs starts the tuners, and then this.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { follow, runSnippet, text } from "./actions.js";
import { checkLooks, closeBrowser, visit } from "./visitor.js";

/** @typedef {import("playwright-core").Page} Page */

/** @type {{url: string, emptyUrl: string, home: string, markup: string}} */
const { url, emptyUrl, home, markup } = JSON.parse(process.env.RINGTUNE_TEST_SETTING ?? "");

after(closeBrowser);

test("an empty tuner says how to begin, with commands that reach its own storage", () =>
  visit(emptyUrl, async (page) => {
    assert.match(await text(page), /Nothing is tuned yet[^]*ringtune tune --data-dir \//);
    await checkLooks(page);
    await runSnippet(page, '.snippet:has-text("ringtune import")');
    await page.reload();
    assert.match(await text(page), /Jobs in trouble\s+unknown[^]*Bad nodes\s+unknown[^]*Imported/);
    await follow(page, "Fabric");
    await runSnippet(page, ".snippet");
    await page.reload();
    assert.match(await text(page), /Latest checks/);
  }));

test("a sweep is followed from its start to its end, with no reload", () =>
  visit(url, async (page) => {
    await follow(page, "watched");
    assert.match(await text(page), /Waiting for its agents/);
    await page.evaluate(() => (document.body.id = "first-load"));
    const agent = runSnippet(page, ".notice");
    await page.waitForFunction(() => (document.querySelector("progress")?.value ?? 0) > 0);
    await page.locator("#AllReduce").getByRole("button", { name: "Default" }).click();
    await agent;
    await page.locator("h1", { hasText: "Succeeded" }).waitFor();
    assert.equal(await page.locator("#first-load").count(), 1);
    assert.equal(await page.locator("#AllReduce g.default[hidden]").count(), 2, "it stays hidden");
  }));

test("a bad node leads to its history and to the check that found it", () =>
  visit(url, async (page) => {
    assert.match(await text(page, "#bad-nodes"), /^Bad nodes\s+1\s[^]*4 nodes[^]*Slow[^]*racks · /);
    await follow(page, "Fabric");
    assert.ok((await text(page)).includes(`node ${markup} is slow`));
    await checkLooks(page);
    await follow(page, markup);
    assert.match(await text(page), /Slow[^]*History[^]*Adapters/);
    await checkLooks(page);
    await page.locator("table.heat a").first().click();
    await page.locator("#nodes td.picked").hover();
    assert.match(await text(page, "#tip"), /Sent .*bit\/s, received .*\nIts peers/);
    assert.match(await text(page, "#matrix"), /Within a rack/);
    assert.equal(await page.locator(".injected").count(), 0);
    await checkLooks(page);
  }));

test("a sweep's charts can be read point by point", () =>
  visit(`${url}/sweeps`, async (page) => {
    await follow(page, "watched");
    const section = page.locator("#AllReduce");
    assert.deepEqual(await section.locator("figcaption strong").allInnerTexts(), [
      "Bus bandwidth",
      "Latency",
      "Size by channels",
    ]);
    assert.match(await section.locator(".legend").innerText(), /Published choice[^]*Default[^]*Ring/);
    await section.locator("g.default .target").last().hover();
    assert.match(await text(page, "#tip"), /^Default at .*\n.*\n.* to .*B\/s\n\d+ samples?$/);
    await section.getByRole("button", { name: "Ring" }).hover();
    assert.equal(await section.locator("g.lit").count(), 2);
  }));

test("a workload's step time is drawn against its buckets", () =>
  visit(`${url}/sweeps?cluster=steps`, async (page) => {
    await page.locator("tbody a").first().click();
    const section = page.locator("#workload-net");
    await section.getByRole("img", { name: "Step time by AllReduce's bucket size" }).waitFor();
    assert.match((await section.locator("text.across").allTextContents()).join(), /16 KiB.*25 MiB/);
  }));

test("the snippets of a profile run as they are", () =>
  visit(`${url}/clusters/local`, async (page) => {
    await follow(page, "Cpu, 2 ranks on 1 node");
    const job = await runSnippet(page, "#use", {
      edit: (script) => script.replace("python train.py", "printenv RINGTUNE_REVISION"),
    });
    assert.equal(job.stdout, "1\n");
    await page.getByText("In a benchmark").click();
    const bench = await runSnippet(page, "#bench", { edit: (script) => `${script} -b 8 -e 8` });
    assert.match(bench.stdout, /profile=sha256:/);
    const refused = runSnippet(page, "#bench", { edit: (script) => script.replace("revision=1", "revision=9") });
    await assert.rejects(refused, { stderr: /has no revision 9/, stdout: "" });
  }));

test("a rule leads to its evidence, and a profile shows what changed", () =>
  visit(`${url}/clusters/gpus`, async (page) => {
    await follow(page, "Nccl, 8 ranks on 1 node");
    assert.ok((await text(page, ".summary")).includes(markup));
    assert.match(await text(page, "#changes"), /Changes since revision 1[^]*1 MiB – 2 MiB\s+Tree\s+Ring/);
    await follow(page, "Evidence");
    assert.match(await text(page), /AllReduce at \d MiB[^]*4\.00×[^]*NCCL_ALGO=Tree/);
    assert.equal(await page.locator("#samples circle").count(), 3);
  }));

test("a report has the views of its sweep's page, and needs nothing else", async () => {
  const views = (/** @type {Page} */ page) => page.locator("figure, .notice").allInnerTexts();
  await visit(`${url}/sweeps?cluster=racks`, async (served) => {
    await served.locator("tbody a").first().click();
    await served.locator("#links").waitFor();
    assert.ok((await text(served, "#links")).includes(markup));
    assert.match(await text(served, "#findings"), /Slow nodes or links/);
    await visit(`file://${home}/report.html`, async (report) => {
      assert.deepEqual(await views(report), await views(served));
      assert.equal(await report.locator('a:not([href^="#"])').count(), 0);
      await report.getByRole("button", { name: "Default" }).click();
      assert.equal(await report.locator("g.default[hidden]").count(), 2);
      await checkLooks(report);
    });
  });
});

test("every kind of page that links lead to reads well", () =>
  visit(url, async (page) => {
    const [queue, kinds] = [[`${url}/`], new Set(["/"])];
    for (const address of queue) {
      assert.equal((await page.goto(address))?.status(), 200, address);
      await checkLooks(page);
      for (const link of await page.evaluate(() => Array.from(document.links, (link) => link.href))) {
        const kind = new URL(link).pathname.replace(/^\/clusters\/[^/]+$/, "/clusters");
        if (!kinds.has(kind) && !/^\/(v1|metrics|openapi)/.test(kind)) queue.push(link);
        kinds.add(kind);
      }
    }
    assert.ok(queue.length >= 12, queue.join("\n"));
  }));

test("a wrong address, and a tuner that is gone, say what to do", () =>
  visit(
    `${url}/sweeps/absent`,
    async (page) => {
      assert.match(await text(page), /There is no sweep "absent"/);
      await checkLooks(page);
      await page.clock.install();
      await follow(page, "All clusters");
      for (const isOffline of [true, false]) {
        await page.context().setOffline(isOffline);
        await page.clock.fastForward(10_000);
        await page.locator("#offline").waitFor({ state: isOffline ? "visible" : "hidden" });
      }
    },
    /status of 404|ERR_INTERNET_DISCONNECTED/,
  ));
