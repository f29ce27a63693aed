// The pages of a tuner that has run for months: long lists, and what is stale, expired, killed or down.
// cli/tests/cli/browser.rs starts a tuner on PostgreSQL, with 51 jobs and a stale profile, and then this.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { after, test } from "node:test";

import { follow, runSnippet, text } from "./actions.js";
import { checkLooks, closeBrowser, visit } from "./visitor.js";

/** @type {{url: string, binary: string, token: string, database: string, server: string}} */
const { url, binary, token, database, server } = JSON.parse(process.env.RINGTUNE_TEST_SETTING ?? "");

after(closeBrowser);

/** @type {(statement: string, at?: string) => unknown} */
const sql = (statement, at = database) => execFileSync("psql", ["-XAt", at, "-c", statement]);

/** @type {(path: string, body?: object) => Promise<any>} */
async function api(path, body) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch(`${url}/v1/${path}`, { headers, method: body && "POST", body: JSON.stringify(body) });
  const answer = await response.text();
  assert.ok(response.ok, answer);
  return answer && JSON.parse(answer);
}

/**
 * Runs a sweep of one size with made-up times, in which `winner` is twice as fast as the default. Without one, its agent
 * only joins.
 * @type {(cluster: string, winner?: string) => Promise<string>}
 */
async function sweep(cluster, winner) {
  const search = { algorithms: [winner ?? "Ring"], channels: [1], chunkSizes: ["64Ki"] };
  const spec = { cluster, collectives: ["AllReduce"], sizes: { min: "1Ki", max: "1Ki" }, search };
  const { id } = await api("sweeps", { apiVersion: "ringtune.dev/v1alpha1", kind: "Sweep", spec });
  const agent = { node: 0, attempt: 1, fingerprint: { processor: "Made-up" } };
  await api(`sweeps/${id}/agents`, agent);
  for (let trial; winner && (trial = (await api(`sweeps/${id}/next?attempt=1&node=0`)).trial);) {
    /** @type {(algorithm: string, micros: number, count: number) => object} */
    const timing = (algorithm, micros, count) => ({
      observed: { algorithm, protocol: "Simple", channels: 1, chunkBytes: 1024 },
      samplesUs: Array(count).fill(micros),
    });
    const { algorithm } = trial.candidate;
    const outcome = {
      result: "Measured",
      candidate: timing(algorithm, algorithm === winner ? 5 : 12, trial.repeats),
      default: timing("RecursiveDoubling", 10, trial.alone ? 0 : trial.repeats),
    };
    await api(`sweeps/${id}/reports`, { ...agent, trial: trial.number, elapsedSeconds: 1, outcome });
  }
  return id;
}

/** @type {string[]} */
const sweeps = [];
for (let count = 0; count < 21; count++) sweeps.push(await sweep("old", count % 2 ? "Ring" : "Tree"));
for (let count = 0; count < 30; count++) await sweep("killed");
sql("UPDATE sweeps SET updated_at = updated_at - 100 * 86400");

// A tuner deletes what has expired as it starts. This one has no token, so it is read-only.
const replica = spawn(binary, ["serve", "--listen", "127.0.0.1:0", "--database-url", database], { env: {} });
after(() => replica.kill());
const replicaUrl = await new Promise((resolve, reject) => {
  let log = "";
  replica.on("exit", () => reject(new Error(log)));
  replica.stderr.on("data", (more) => {
    log += more;
    if (log.includes("have expired")) resolve(log.match(/ at (http\S+)/)?.[1]);
  });
});

test("long lists are paged, lose no row, and keep the cluster's name on a phone", () =>
  visit(url, async (page) => {
    await page.setViewportSize({ width: 360, height: 640 });
    for (const [path, table, next, counts, name] of /** @type {const} */ ([
      ["sweeps", "Sweeps", "Older sweeps", [50, 2], /\b(old|killed|gpus) · /],
      ["jobs", "Jobs", "More jobs", [50, 1], /\bbusy · /],
      ["clusters/old", "Revisions", "Older revisions", [20, 1], /^revision \d+/],
    ])) {
      await page.goto(`${url}/${path}`);
      const rows = () => page.locator(`[aria-label="${table}"] tbody td:first-child`).allInnerTexts();
      const first = await rows();
      await follow(page, next);
      const all = [...first, ...(await rows())];
      assert.deepEqual([first.length, all.length - first.length], counts);
      assert.equal(new Set(all).size, all.length);
      all.forEach((row) => assert.match(row, name));
      assert.equal(await page.getByRole("link", { name: next }).count(), 0);
    }
  }));

test("a stale profile is marked, and is the first thing to sweep", () =>
  visit(url, async (page) => {
    await page.locator(".badge", { hasText: "Stale" }).waitFor();
    assert.match(await text(page, "#next li"), /Nccl, 8 ranks[^]*gpus · jobs have another GPU model or NCCL/);
    await checkLooks(page);
    await follow(page, "Nccl, 8 ranks", "#next");
    assert.match(await text(page, ".notice"), /It is stale/);
  }));

test("a sweep whose samples have expired keeps its results and its evidence", () =>
  visit(`${url}/sweeps/${sweeps[0]}`, async (page) => {
    assert.match(await text(page), /Its samples have expired[^]*2\.00×[^]*Published choice/);
    await checkLooks(page);
    await follow(page, "1 KiB");
    assert.match(await text(page), /This is that comparison[^]*10\.0 µs[^]*5\.00 µs[^]*Its samples have expired/);
  }));

test("a killed sweep is not shown as running", () =>
  visit(`${url}/sweeps?cluster=killed`, async (page) => {
    assert.doesNotMatch(await text(page), /Running/);
    await page.locator("tbody a").first().click();
    assert.match(
      await text(page, ".notice"),
      /agents no longer answer[^]*RINGTUNE_DATABASE_URL.* ringtune tune --resume \S+/,
    );
    await checkLooks(page);
  }));

test("a revision says what it changed and whom a rollback touches, and its command works on a read-only tuner", async () => {
  await api("clusters/old/config?job=nightly");
  await visit(`${replicaUrl}/clusters/old?revision=21`, async (page) => {
    assert.match(await text(page, "#changes"), /since revision 20[^]*1 KiB\s+Ring, 1 channel.*\s+Tree, 1 channel/);
    assert.match(await text(page, "#rollback"), /Roll back to revision 20[^]*1 job[^]*nightly/);
    assert.ok(!(await page.content()).includes(database));
    await checkLooks(page);
    await runSnippet(page, "#rollback", { variables: { RINGTUNE_DATABASE_URL: database, RINGTUNE_TOKEN: "" } });
    await page.reload();
    assert.match(await text(page, ".notice"), /Revision 21 is not the current one/);
    assert.match(await text(page, "#rollback"), /Roll back to revision 21[^]*No job is known to run with revision 20/);
  });
});

test("behind a proxy's path, every link, refresh and command stays under that path", async () => {
  const prefix = "/tools/ringtune";
  /** @type {string[]} */
  const strays = [];
  const proxy = createServer((incoming, outgoing) => {
    const { url: path = "", method, headers } = incoming;
    if (!path.startsWith(`${prefix}/`)) return (strays.push(path), outgoing.writeHead(404).end());
    const onward = request(url + path.slice(prefix.length), { method, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode ?? 502, answer.headers)),
    );
    incoming.pipe(onward);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const root = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (proxy.address()).port}${prefix}/`;
  try {
    await visit(root, async (page) => {
      const [queue, kinds] = [[root], new Set()];
      for (const address of queue) {
        assert.equal((await page.goto(address))?.status(), 200, address);
        for (const link of await page.evaluate(() => Array.from(document.links, (link) => link.href))) {
          assert.ok(link.startsWith(root), `${address} links to ${link}`);
          const kind = new URL(link).pathname.replace(/\/(sweeps|jobs)\/.+/, "/$1/one");
          if (!kinds.has(kind) && !/\/(v1\/|metrics|openapi)/.test(kind)) queue.push(link);
          kinds.add(kind);
        }
      }
      assert.ok(queue.length >= 12, queue.join("\n"));
      await page.clock.install();
      await page.goto(`${root}clusters/old?revision=3`);
      await runSnippet(page, "#rollback");
      await page.clock.fastForward(10_000);
      await page.locator(".summary", { hasText: "New jobs get revision 3." }).waitFor();
    });
    assert.deepEqual(strays, []);
  } finally {
    proxy.close().closeAllConnections();
  }
});

test("while the database is down, pages say so, and they come back by themselves", () =>
  visit(
    url,
    async (page) => {
      const name = new URL(database).pathname.slice(1);
      /** @param {boolean} isUp */
      const setDatabase = (isUp) => {
        sql(`ALTER DATABASE ${name} ALLOW_CONNECTIONS ${isUp}`, server);
        if (!isUp) sql(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '${name}'`, server);
      };
      await page.clock.install();
      await page.reload();
      setDatabase(false);
      await page.clock.fastForward(10_000);
      await page.locator("#offline", { hasText: "cannot read its results, so this page may be out of date" }).waitFor();
      assert.match(await text(page), /Jobs in trouble/);

      assert.equal((await page.goto(`${url}/sweeps`))?.status(), 503);
      assert.match(await text(page), /cannot read its results[^]*Check that its database runs/);
      setDatabase(true);
      await page.clock.fastForward(5_000);
      await page.getByRole("heading", { name: "Sweeps" }).waitFor();
      assert.ok(await page.locator("#offline").isHidden());
    },
    /status of 503/,
  ));
