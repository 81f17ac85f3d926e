// How fast the console opens and answers keys, under load. See docs/console.md.

import { cpus } from "node:os";

import type { Page } from "playwright-core";
import { connect, type Thread } from "rookery-sdk";

import { say, script, type Step } from "../../typescript/test/script";
import { World } from "./world";

const [THREADS, STREAMING, TURNS, ITEMS_A_TURN] = [1000, 100, 250, 20];
const OPENINGS = 7;
const TYPED = "the quick brown fox jumps over the lazy dog ".repeat(3);
const PARAGRAPH =
  "The **parser** reads `tokens` until the [end](https://example.com) of its input, and then stops.\n\n";
/** Twenty deltas a second, for five seconds. */
const STREAM = script({ ...say(PARAGRAPH.repeat(20), { chunks: 100 }), gap: { secs: 0, nanos: 50e6 } } as Step);

/** Notes the time from each key, and from the start of navigation, to the frame that shows the result. */
const STOPWATCH = `
  const painted = (note) => requestAnimationFrame(() => setTimeout(() => note(performance.now())));
  window.lags = [];
  addEventListener("keydown", ({ timeStamp }) => addEventListener("input", () => painted((now) => lags.push(now - timeStamp)), { once: true }));
  window.opened = new Promise((resolve) => {
    const look = () => (document.querySelector(".row, .answer") ? painted(resolve) : setTimeout(look, 4));
    look();
  });`;

function report(what: string, samples: number[]): void {
  const at = (share: number) => samples.toSorted((a, b) => a - b)[Math.ceil(share * samples.length) - 1]?.toFixed(0);
  console.log(`${what.padEnd(44)} median ${at(0.5)} ms, 95% ${at(0.95)} ms, worst ${at(1)} ms (${samples.length})`);
}

async function open(page: Page, what: string, url: string): Promise<void> {
  const samples = [];
  for (let round = 0; round < OPENINGS; round++) {
    await page.goto("about:blank");
    await page.goto(url);
    samples.push(await page.evaluate<number>("opened"));
  }
  report(what, samples);
}

async function type(page: Page, what: string): Promise<void> {
  await page.locator("[data-field]").focus();
  await page.keyboard.type(TYPED, { delay: 60 });
  report(what, await page.evaluate<number[]>("lags.splice(0)"));
}

const world = await World.open();
try {
  await world.serve();
  const client = await connect({
    url: world.url,
    token: await world.token(),
    optOut: ["item/agentMessage/delta"],
  });
  const threads: Thread[] = [];
  while (threads.length < THREADS) {
    const batch = await Promise.all(Array.from({ length: 50 }, () => client.startThread()));
    await Promise.all(batch.map((thread, place) => thread.run(`Task ${threads.length + place}`)));
    threads.push(...batch);
  }
  await Promise.all(threads.slice(STREAMING).map((thread) => thread.unsubscribe()));
  const long = threads[0]!;
  const actions = Array.from({ length: ITEMS_A_TURN - 1 }, () => ({ say: PARAGRAPH }));
  for (let turn = 0; turn < TURNS; turn++) await long.run(script({ actions }));

  let isMeasuring = true;
  const streams = threads.slice(0, STREAMING).map(async (thread, place) => {
    await new Promise((resolve) => setTimeout(resolve, place * 50));
    while (isMeasuring) await thread.run(STREAM);
  });
  await new Promise((resolve) => setTimeout(resolve, STREAMING * 50));
  const page = await world.console();
  await page.addInitScript(STOPWATCH);
  const { runningTurns } = (await client.request("server/status", {})).scheduler;
  console.log(
    `${THREADS} threads, ${runningTurns} streaming, one of ${TURNS * ITEMS_A_TURN} items; ${cpus().length} × ${cpus()[0]?.model}`,
  );

  await open(page, "opening the board", `${world.url}/#/`);
  await type(page, "a key in the board's search");
  await open(page, "opening the long thread, which streams", `${world.url}/#/thread/${long.id}`);
  await type(page, "a key in its composer");
  await page.evaluate(`(async () => {
    for (let more; (more = document.querySelector(".timeline .more")); await new Promise(requestAnimationFrame)) more.click();
  })()`);
  await type(page, `the same, scrolled back over ${await page.locator(".answer, .said").count()} items`);
  isMeasuring = false;
  await Promise.all(streams);
  await client.close();
} finally {
  await world.close();
}
