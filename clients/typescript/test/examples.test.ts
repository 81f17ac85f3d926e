import assert from "node:assert/strict";
import { once } from "node:events";
import { copyFile, mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { escalated, say, script, sh } from "./script.js";
import { BUILT, CHECKOUT, lineWith, PATIENCE, run, World } from "./world.js";

const SDK = join(CHECKOUT, "clients/typescript");

test("installed from its tarball, the example compares through a killed host", PATIENCE, async (context) => {
  const world = await World.open(context);
  const app = join(world.root, "app");
  await mkdir(app);
  await writeFile(join(app, "package.json"), '{"type": "module"}');
  const tarballs = (await readdir(join(SDK, "dist"))).filter((name) => name.endsWith(".tgz"));
  await run("npm", ["install", "--no-audit", ...tarballs.map((name) => join(SDK, "dist", name))], { cwd: app });
  await copyFile(join(SDK, "examples/best-of.ts"), join(app, "best-of.ts"));
  const options = [
    "--strict",
    "--module",
    "nodenext",
    "--typeRoots",
    join(SDK, "node_modules/@types"),
    "--types",
    "node",
  ];
  await run(join(SDK, "node_modules/.bin/tsc"), [...options, "best-of.ts"], { cwd: app });

  await world.write("answer", "0\n");
  // The gate comes before the command, since one that a crash cuts off is not run again.
  const attempts = [41, 42, 43].map((guess) => script(sh(`echo ${guess} > answer`, { gate: "go" })));
  const example = world.start(process.execPath, [join(app, "best-of.js"), "grep -q 42 answer", ...attempts]);
  const [stdout, exit] = [text(example.stdout), once(example, "exit")];
  example.stderr.on("data", (said) => context.diagnostic(String(said).trim()));
  await lineWith(example.stderr, "attempt-1: running, attempt-2: running, attempt-3: running");
  await Promise.all([lineWith(example.stderr, "reconnecting"), world.killHost()]);
  world.openGate("go");
  assert.deepEqual([await stdout, await exit], [`attempt-2 won, and changed ${world.work}/answer\n`, [0, null]]);
  assert.equal(await world.read("answer"), "42\n");
});

const PROMPT = script(sh("echo hi"), escalated("touch a"), say("Hello there", { thinking: "hm", chunks: 3 }));

test("the Rust example runs a turn", PATIENCE, async (context) => {
  const world = await World.open(context);
  assert.equal(await world.run(join(BUILT, "examples/one-turn"), ["rookery", PROMPT]), "Hello there\n");
});

test("the Python example runs a turn, on models that are generated from the schema", PATIENCE, async (context) => {
  const world = await World.open(context);
  const args = [join(CHECKOUT, "clients/python/one_turn.py"), "rookery", PROMPT];
  assert.equal(await world.run(join(CHECKOUT, "target/python/bin/python"), args), "Hello there\n");
});

test("the manual shows the examples as they are", async () => {
  const manual = await readFile(join(CHECKOUT, "docs/sdk.md"), "utf8");
  for (const example of ["typescript/examples/best-of.ts", "rust/examples/one-turn.rs"]) {
    assert(manual.includes(await readFile(join(CHECKOUT, "clients", example), "utf8")), example);
  }
});
