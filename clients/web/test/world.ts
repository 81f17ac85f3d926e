// The real binary on a temporary home, the scripted model, and Chromium. `.ci/console` builds the first two.

import assert from "node:assert/strict";
import { type ChildProcessWithoutNullStreams, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readFile, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { test } from "node:test";
import { promisify } from "node:util";

import { chromium, type Locator, type Page } from "playwright-core";
import { connect, type Rookery } from "rookery-sdk";

import { spawn as spawnApp } from "../../typescript/src/node";

const BUILT = resolve(process.env.ROOKERY_BUILT ?? "../../target/debug");
const ROOKERY = join(BUILT, "rookery");
/** Only a failing test waits this long. */
const PATIENCE_MS = 30_000;

export class World {
  readonly work: string;
  readonly env: Record<string, string>;
  /** What the page threw, what its policy refused, and what it asked of other sites. */
  readonly faults: string[] = [];
  url = "";
  server: ChildProcessWithoutNullStreams | undefined;
  readonly #cleanups: Array<() => unknown> = [];

  private constructor(
    readonly root: string,
    private readonly model: ChildProcessWithoutNullStreams,
    modelUrl: string,
  ) {
    this.work = join(root, "work");
    const [HOME, ROOKERY_HOME, PATH] = [root, join(root, "home"), process.env.PATH ?? ""];
    this.env = { HOME, ROOKERY_HOME, PATH, OPENAI_BASE_URL: modelUrl, OPENAI_API_KEY: "sk-scripted" };
  }

  static async open(): Promise<World> {
    const root = await realpath(await mkdtemp(join(tmpdir(), "rookery-console-")));
    const model = spawn(join(BUILT, "examples/scripted-model"));
    const world = new World(root, model, await lineWith(model.stdout, "http"));
    await Promise.all(["work", "home"].map((folder) => mkdir(join(root, folder))));
    await world.write("../home/config.toml", 'sandbox_mode = "workspace-write"\napproval_policy = "on-request"\n');
    return world;
  }

  start(...args: string[]): ChildProcessWithoutNullStreams {
    const child = spawn(ROOKERY, args, { cwd: this.work, env: this.env });
    const exit = once(child, "exit");
    this.#cleanups.unshift(() => child.kill() && exit);
    return child;
  }

  run(...args: string[]): Promise<{ stdout: string; stderr: string }> {
    return promisify(execFile)(ROOKERY, args, { cwd: this.work, env: this.env });
  }

  /** A second time, it takes the same port. */
  async serve(): Promise<void> {
    this.server = this.start("serve", "--port", this.url ? new URL(this.url).port : "0");
    this.url = (await lineWith(this.server.stderr, "listening on")).replace("listening on ", "");
  }

  token(): Promise<string> {
    return this.read("../home/rookery/host/token");
  }

  /** Another app on the same server, which answers nothing. */
  async client(): Promise<Rookery> {
    const onRequest = { "item/permissions/requestApproval": never, "mcpServer/elicitation/request": never };
    const client = await connect({
      url: this.url,
      token: await this.token(),
      onApproval: never,
      onQuestion: never,
      onRequest,
    });
    this.#cleanups.unshift(() => client.close());
    return client;
  }

  /** An app on stdio, whose turns are parked when it leaves. */
  async localApp(): Promise<Rookery> {
    const app = await spawnApp({ command: ROOKERY, cwd: this.work, env: this.env });
    this.#cleanups.unshift(() => app.close());
    return app;
  }

  async browser(): Promise<Page> {
    const places = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
    const browser = await chromium.launch({ executablePath: places.find(existsSync) ?? "chromium" });
    this.#cleanups.unshift(() => browser.close());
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
    await page.goto((await this.run("ui", "--no-browser")).stderr.trim().split("\n").pop()!);
    await page.getByRole("heading", { name: "Board" }).waitFor();
    return page;
  }

  openGate(name: string): void {
    this.model.stdin.write(`${name}\n`);
  }

  async killHost(): Promise<void> {
    process.kill((JSON.parse((await this.run("status", "--json")).stdout) as { pid: number }).pid, "SIGKILL");
  }

  write(name: string, text: string, mode?: number): Promise<void> {
    return writeFile(join(this.work, name), text, { mode });
  }

  read(name: string): Promise<string> {
    return readFile(join(this.work, name), "utf8");
  }

  async close(): Promise<void> {
    for (const cleanup of this.#cleanups) await cleanup();
    await this.killHost();
    this.model.stdin.end();
    await rm(this.root, { recursive: true, maxRetries: 5 });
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

export function lineWith(stream: Readable, part: string): Promise<string> {
  return new Promise((resolve, reject) => {
    const seen: string[] = [];
    createInterface({ input: stream })
      .on("line", (line) => (line.includes(part) ? resolve(line) : seen.push(line)))
      .on("close", () => reject(new Error(`no line has "${part}":\n${seen.join("\n")}`)));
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
