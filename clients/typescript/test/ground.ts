// The real binary on a temporary home, with the scripted model. The tests of the SDK and of the console stand on this.

import { type ChildProcessWithoutNullStreams, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, readFile, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { promisify } from "node:util";

export const run = promisify(execFile);

export interface Parts {
  root: string;
  model: ChildProcessWithoutNullStreams;
  env: Record<string, string>;
}

/** `built` is the folder that holds `rookery` and the examples. */
export async function prepare(built: string): Promise<Parts> {
  const root = await realpath(await mkdtemp(join(tmpdir(), "rookery-test-")));
  await Promise.all(["work", "home", "tmp"].map((folder) => mkdir(join(root, folder))));
  const model = spawn(join(built, "examples/scripted-model"));
  const env = {
    PATH: [built, process.env.PATH].join(delimiter),
    HOME: root,
    ROOKERY_HOME: join(root, "home"),
    TMPDIR: join(root, "tmp"),
    OPENAI_BASE_URL: await lineWith(model.stdout, "http"),
    OPENAI_API_KEY: "sk-scripted",
  };
  return { root, model, env };
}

export class Ground {
  readonly root: string;
  readonly work: string;
  readonly env: Record<string, string>;
  readonly #model: ChildProcessWithoutNullStreams;
  readonly #cleanups: Array<() => unknown> = [];

  protected constructor({ root, model, env }: Parts) {
    this.root = root;
    this.work = join(root, "work");
    this.env = env;
    this.#model = model;
  }

  /** Runs at the end of the test, the newest first. */
  defer(cleanup: () => unknown): void {
    this.#cleanups.unshift(cleanup);
  }

  async adopt<T extends { close(): unknown }>(opening: Promise<T>): Promise<T> {
    const opened = await opening;
    this.defer(() => opened.close());
    return opened;
  }

  start(program: string, args: string[]): ChildProcessWithoutNullStreams {
    const child = spawn(program, args, { cwd: this.work, env: this.env });
    const exit = once(child, "exit");
    this.defer(() => child.kill() && exit);
    return child;
  }

  async run(program: string, args: string[]): Promise<string> {
    return (await run(program, args, { cwd: this.work, env: this.env })).stdout;
  }

  protected async startServer(port = "0"): Promise<{ server: ChildProcessWithoutNullStreams; url: string }> {
    const server = this.start("rookery", ["serve", "--port", port]);
    return { server, url: (await lineWith(server.stderr, "listening on")).replace("listening on ", "") };
  }

  token(): Promise<string> {
    return this.read("../home/rookery/host/token");
  }

  openGate(name: string): void {
    this.#model.stdin.write(`${name}\n`);
  }

  async hostPid(): Promise<number> {
    return (JSON.parse(await this.run("rookery", ["status", "--json"])) as { pid: number }).pid;
  }

  async killHost(): Promise<void> {
    process.kill(await this.hostPid(), "SIGKILL");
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
    this.#model.stdin.end();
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
