// A world for the SDK's tests. `.ci/sdk` builds what it runs.

import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { fileURLToPath } from "node:url";

import * as sdk from "../src/node.js";
import type { Keywords } from "../tools/shapes.js";
import { Ground, prepare } from "./ground.js";

export { lineWith, run } from "./ground.js";

export const CHECKOUT = fileURLToPath(new URL("../../../../", import.meta.url));
export const BUILT = join(CHECKOUT, "target/debug");
export const SCHEMA = JSON.parse(
  await readFile(join(CHECKOUT, "protocol/schema/rookery.schema.json"), "utf8"),
) as Keywords;
/** Only a failing test waits this long. */
export const PATIENCE = { timeout: 120_000 };

export class World extends Ground {
  static async open(context: TestContext): Promise<World> {
    const world = new World(await prepare(BUILT));
    context.after(() => world.close());
    return world;
  }

  spawn(options: sdk.ClientOptions = {}): Promise<sdk.Rookery> {
    return this.adopt(sdk.spawn({ cwd: this.work, env: this.env, ...options }));
  }

  async serve(): Promise<{ port: number; token: string }> {
    const { url } = await this.startServer();
    return { port: Number(new URL(url).port), token: await this.token() };
  }
}

export function nextState(client: sdk.Rookery, status: sdk.ConnectionState["status"]): Promise<sdk.ConnectionState> {
  return new Promise((resolve) => client.onState((state) => state.status === status && resolve(state)));
}

export function nextEvent<M extends sdk.EventMethod>(client: sdk.Rookery, method: M): Promise<sdk.EventParams<M>> {
  return new Promise((resolve) => client.on(method, resolve));
}
