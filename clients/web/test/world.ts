// A world for the console's tests, with Chromium. `.ci/console` builds what it runs.

import assert from "node:assert/strict";
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { delimiter, join, resolve } from "node:path";
import { test } from "node:test";

import { chromium, type Locator, type Page } from "playwright-core";
import { connect, type Rookery } from "rookery-sdk";

import { spawn } from "../../typescript/src/node";
import { Ground, lineWith, prepare } from "../../typescript/test/ground";

export { lineWith };

const BUILT = resolve(process.env.ROOKERY_BUILT ?? "../../target/debug");
/** Only a failing test waits this long. */
const PATIENCE_MS = 30_000;

export class World extends Ground {
  /** What the page threw, what its policy refused, and what it asked of other sites. */
  readonly faults: string[] = [];
  url = "";
  server: ChildProcessWithoutNullStreams | undefined;

  static async open(): Promise<World> {
    const world = new World(await prepare(BUILT));
    await world.write("../home/config.toml", 'sandbox_mode = "workspace-write"\napproval_policy = "on-request"\n');
    return world;
  }

  /** A second time, it takes the same port. */
  async serve(): Promise<void> {
    ({ server: this.server, url: this.url } = await this.startServer(this.url ? new URL(this.url).port : undefined));
  }

  /** Another app on the same server, which answers nothing. */
  async client(): Promise<Rookery> {
    const onRequest = { "item/permissions/requestApproval": never, "mcpServer/elicitation/request": never };
    const token = await this.token();
    return this.adopt(connect({ url: this.url, token, onApproval: never, onQuestion: never, onRequest }));
  }

  /** An app on stdio, whose turns are parked when it leaves. */
  localApp(): Promise<Rookery> {
    return this.adopt(spawn({ cwd: this.work, env: this.env }));
  }

  async browser(): Promise<Page> {
    const places = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
    const browser = await this.adopt(chromium.launch({ executablePath: places.find(existsSync) ?? "chromium" }));
    const page = await browser.newPage({ viewport: { width: 1360, height: 820 } });
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("pageerror", ({ message }) => this.faults.push(message));
    page.on(
      "console",
      (message) => /Content Security|Trusted/i.test(message.text()) && this.faults.push(message.text()),
    );
    page.on(
      "request",
      (asked) => /^(data:|file:|http:\/\/127\.0\.0\.1:)/.test(asked.url()) || this.faults.push(asked.url()),
    );
    if (process.env.PAGE_FROM_DISK) {
      await page.route(/\/(console\.(js|css)|icon\.svg)?$/, async (route) => {
        const name = new URL(route.request().url()).pathname.slice(1) || "index.html";
        const headers = (await route.fetch()).headers();
        delete headers["content-length"];
        await route.fulfill({ headers, body: await readFile(join("page", name)) });
      });
    }
    return page;
  }

  /** Signed in by the link of `rookery ui`. */
  async console(): Promise<Page> {
    const page = await this.browser();
    await page.goto(await lineWith(this.start("rookery", ["ui", "--no-browser"]).stderr, "#ticket="));
    await page.getByRole("heading", { name: "Board" }).waitFor();
    return page;
  }
}

/** A test in a world of its own. It also fails on any fault of the page's. */
export function scene(name: string, play: (world: World) => Promise<void>): void {
  test(name, async (context) => {
    const world = await World.open();
    context.after(() => world.close());
    await play(world);
    assert.deepEqual(world.faults, []);
  });
}

export function button(within: Page | Locator, name: string): Locator {
  return within.getByRole("button", { name, exact: true });
}

export async function startThread(page: Page, task: string): Promise<void> {
  await button(page, "New thread").click();
  await page.getByLabel("Task").fill(task);
  await button(page, "Start").click();
  await page.getByLabel("Message").waitFor();
}

/** Waits until the agent's messages are exactly these. */
export async function answers(page: Page, wanted: string[]): Promise<void> {
  const shown = `JSON.stringify([...document.querySelectorAll(".answer")].map((it) => it.textContent.trim()))`;
  const deadline = Date.now() + PATIENCE_MS;
  while ((await page.evaluate(shown)) !== JSON.stringify(wanted) && Date.now() < deadline) {
    await page.evaluate("new Promise(requestAnimationFrame)");
  }
  assert.equal(await page.evaluate(shown), JSON.stringify(wanted));
}

function never(): Promise<never> {
  return new Promise(() => {});
}
