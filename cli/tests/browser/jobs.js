// The pages about jobs. cli/tests/cli/browser.rs has simulated jobs report to a tuner, and then starts this.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { follow, runSnippet, text } from "./actions.js";
import { checkLooks, closeBrowser, visit } from "./visitor.js";

/** @type {{url: string, markup: string}} */
const { url, markup } = JSON.parse(process.env.RINGTUNE_TEST_SETTING ?? "");

after(closeBrowser);

test("the list leads to a hung job's culprit, its timeline and its calls", () =>
  visit(`${url}/jobs`, async (page) => {
    await checkLooks(page);
    await page.getByRole("link", { name: markup }).click();
    await page.locator("#timeline").waitFor();
    assert.match(await page.locator(".notice.bad").innerText(), /At fault: rank 5, host node-1/);
    assert.match(await page.locator("#waits").innerText(), /ranks 0-4, 6-7[^]*AllReduce 42[^]*rank 5/);
    assert.match(await page.locator(".timeline .culprit").innerText(), /^Rank 5/);
    assert.match(await page.locator("#sizes").innerText(), /AllReduce of 25 MiB[^]*75\.0%/);
    await page.locator(".timeline rect.frozen").hover();
    assert.match(await page.locator("#tip").innerText(), /Rank 5: Frozen/);
    await checkLooks(page);
  }));

test("a cluster's jobs show the sweep that would gain most", () =>
  visit(`${url}/clusters/east/jobs`, async (page) => {
    assert.match(await page.locator("#sweep").innerText(), /kind: Sweep[^]*size: 25Mi, weight: 750/);
    await checkLooks(page);
  }));

test("the first page names the job in trouble, and leads to a sweep that runs as pasted", () =>
  visit(url, async (page) => {
    const troubled = await text(page, "#troubled");
    assert.ok(troubled.includes(markup));
    assert.match(troubled, /^Jobs in trouble\s+1\s+Of 2 jobs[^]*Failed[^]*east · .*rank 5/i);
    assert.match(await text(page, "#saved"), /nothing[^]*east: nothing/);
    assert.match(await text(page, "#next"), /2 sweeps[^]*Nccl, 8 ranks on 2 nodes[^]*Cpu, 2 ranks on 1 node/);
    await checkLooks(page);
    await follow(page, "Cpu, 2 ranks on 1 node", "#next");
    await runSnippet(page, "#sweep", { edit: (script) => script.replace("<<", "--budget 2 --max-noise 1000000 <<") });
    await page.goto(`${url}/sweeps?cluster=small`);
    assert.match(await text(page), /jobs-1x2[^]*Succeeded/);
  }));

test("a cluster without jobs says how to watch one", () =>
  visit(`${url}/clusters/west/jobs`, async (page) => {
    assert.match(await page.locator("main").innerText(), /ringtune.dev\/cluster: "west"[^]*ringtune watch/);
    await checkLooks(page);
  }));
