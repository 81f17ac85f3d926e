// The real binary on a temporary home, with the scripted model. `.ci/sdk` builds both.

import { type ChildProcessWithoutNullStreams, execFile, spawn as spawnProcess } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, readFile, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import type { TestContext } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import * as sdk from "../src/node.js";
import type { Keywords } from "../tools/shapes.js";

export const CHECKOUT = fileURLToPath(new URL("../../../../", import.meta.url));
export const BUILT = join(CHECKOUT, "target/debug");
export const SCHEMA = JSON.parse(
  await readFile(join(CHECKOUT, "protocol/schema/rookery.schema.json"), "utf8"),
) as Keywords;
/** Only a failing test waits this long. */
export const PATIENCE = { timeout: 120_000 };

export const run = promisify(execFile);

export class World {
  readonly work: string;
  readonly env: Record<string, string>;
  readonly #cleanups: Array<() => unknown> = [];

  private constructor(
    readonly root: string,
    private readonly model: ChildProcessWithoutNullStreams,
    modelUrl: string,
  ) {
    this.work = join(root, "work");
    this.env = {
      PATH: [BUILT, process.env.PATH].join(delimiter),
      HOME: root,
      ROOKERY_HOME: join(root, "home"),
      OPENAI_BASE_URL: modelUrl,
      OPENAI_API_KEY: "sk-scripted",
    };
  }

  static async open(context: TestContext): Promise<World> {
    const root = await realpath(await mkdtemp(join(tmpdir(), "rookery-sdk-")));
    const model = spawnProcess(join(BUILT, "examples/scripted-model"));
    const world = new World(root, model, await lineWith(model.stdout, "http"));
    await Promise.all(["work", "home"].map((folder) => mkdir(join(root, folder))));
    context.after(() => world.#close());
    return world;
  }

  /** Runs at the end of the test, the newest first. */
  defer(cleanup: () => unknown): void {
    this.#cleanups.unshift(cleanup);
  }

  async adopt(opening: Promise<sdk.Rookery>): Promise<sdk.Rookery> {
    const client = await opening;
    this.defer(() => client.close());
    return client;
  }

  spawn(options: sdk.ClientOptions = {}): Promise<sdk.Rookery> {
    return this.adopt(sdk.spawn({ cwd: this.work, env: this.env, ...options }));
  }

  start(program: string, args: string[]): ChildProcessWithoutNullStreams {
    const child = spawnProcess(program, args, { cwd: this.work, env: this.env });
    const exit = once(child, "exit");
    this.defer(() => child.kill() && exit);
    return child;
  }

  async run(program: string, args: string[]): Promise<string> {
    return (await run(program, args, { cwd: this.work, env: this.env })).stdout;
  }

  async serve(): Promise<{ port: number; token: string }> {
    const line = await lineWith(this.start("rookery", ["serve", "--port", "0"]).stderr, "listening on");
    const token = await readFile(join(this.root, "home/rookery/host/token"), "utf8");
    return { port: Number(/127\.0\.0\.1:(\d+)/.exec(line)?.[1]), token };
  }

  openGate(name: string): void {
    this.model.stdin.write(`${name}\n`);
  }

  async hostPid(): Promise<number> {
    return (JSON.parse(await this.run("rookery", ["status", "--json"])) as { pid: number }).pid;
  }

  async killHost(): Promise<void> {
    process.kill(await this.hostPid(), "SIGKILL");
  }

  write(name: string, text: string): Promise<void> {
    return writeFile(join(this.work, name), text);
  }

  read(name: string): Promise<string> {
    return readFile(join(this.work, name), "utf8");
  }

  async #close(): Promise<void> {
    for (const cleanup of this.#cleanups) await cleanup();
    await this.killHost();
    this.model.stdin.end();
    await rm(this.root, { recursive: true, maxRetries: 5 });
  }
}

export function lineWith(stream: Readable, part: string): Promise<string> {
  return new Promise((resolve, reject) => {
    const seen: string[] = [];
    createInterface({ input: stream })
      .on("line", (line) => (line.includes(part) ? resolve(line) : seen.push(line)))
      .on("close", () => reject(new Error(`no line has "${part}":\n${seen.join("\n")}`)));
  });
}

export function nextState(client: sdk.Rookery, status: sdk.ConnectionState["status"]): Promise<sdk.ConnectionState> {
  return new Promise((resolve) => client.onState((state) => state.status === status && resolve(state)));
}

export function nextEvent<M extends sdk.EventMethod>(client: sdk.Rookery, method: M): Promise<sdk.EventParams<M>> {
  return new Promise((resolve) => client.on(method, resolve));
}
