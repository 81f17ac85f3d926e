import assert from "node:assert/strict";
import { test } from "node:test";

import { Rookery, stdio, type Transport } from "../src/node.js";
import { Screen } from "./screen.js";
import { escalated, say, script, sh } from "./script.js";
import { nextEvent, nextState, PATIENCE, World } from "./world.js";

/** The first connection to carry each of these methods breaks, after the server has answered it unheard. */
function losingAnswers(world: World, methods: string[]): Transport {
  const transport = stdio({ cwd: world.work, env: world.env });
  const due = new Set(methods);
  return {
    open(peer) {
      let doomed: number | undefined;
      const link = transport.open({
        lose: (cause) => peer.lose(cause),
        receive(text) {
          const { id, method } = JSON.parse(text) as { id?: number; method?: string };
          if (doomed === undefined) peer.receive(text);
          else if (id === doomed && !method) peer.lose(new Error("cut"));
        },
      });
      return {
        close: () => link.close(),
        send(text) {
          const { id, method = "" } = JSON.parse(text) as { id?: number; method?: string };
          if (due.delete(method)) doomed = id;
          link.send(text);
        },
      };
    },
  };
}

test("a turn survives a killed host, and only the message that was cut off is dropped", PATIENCE, async (context) => {
  const world = await World.open(context);
  const client = await world.spawn();
  const states: string[] = [];
  client.onState(({ status }) => states.push(status));
  const thread = await client.startThread({ sandbox: "workspace-write" });
  const turn = thread.turn(script(sh("echo once | tee -a runs"), say("abcd", { chunks: 2, gate: "go" })));
  await nextEvent(client, "item/agentMessage/delta");
  await Promise.all([nextState(client, "connected"), world.killHost()]);
  world.openGate("go");

  const { completed, dropped } = await Screen.of(turn);
  assert.deepEqual([completed, dropped], [["userMessage", "commandExecution once", "agentMessage abcd"], ["ab"]]);
  assert.equal(await world.read("runs"), "once\n");
  assert.deepEqual([...new Set(states)], ["reconnecting", "connected"]);
});

test("an onlooker leaves the turn parked, and drops what was cut off", PATIENCE, async (context) => {
  const world = await World.open(context);
  const [owner, onlooker] = await Promise.all([world.spawn({ maxAttempts: 0 }), world.spawn()]);
  const thread = await owner.startThread();
  await onlooker.resumeThread(thread.id, { continueTurn: false });
  thread.turn(script(say("abcd", { chunks: 2, gate: "never" })));
  const { itemId } = await nextEvent(onlooker, "item/agentMessage/delta");
  const [dropped] = await Promise.all([nextEvent(onlooker, "item/dropped"), world.killHost()]);
  assert.equal(dropped.itemId, itemId);
  assert.equal((await onlooker.request("thread/read", { threadId: thread.id })).thread.status.type, "idle");
});

test("an approval that a crash cut off is withdrawn, and asked again", PATIENCE, async (context) => {
  const world = await World.open(context);
  const signals: AbortSignal[] = [];
  const client = await world.spawn({
    onApproval: (_, signal) =>
      signals.push(signal) > 1 ? "accept" : world.killHost().then(() => new Promise(() => {})),
  });
  const thread = await client.startThread({ approvalPolicy: "on-request" });
  const { completed } = await Screen.of(thread.turn(script(escalated("echo ran"))));
  assert.deepEqual(completed, ["userMessage", "commandExecution ran", "agentMessage done"]);
  assert.deepEqual([signals.length, signals[0]?.aborted], [2, true]);
});

test("a request whose answer is lost takes effect once, or fails as unknown", PATIENCE, async (context) => {
  const world = await World.open(context);
  const methods = ["thread/start", "turn/start", "thread/fork", "comparison/start", "thread/list", "command/exec"];
  const client = await world.adopt(Rookery.open(losingAnswers(world, methods)));
  const thread = await client.startThread();
  assert.deepEqual((await Screen.of(thread.turn(script(say("hi"))))).completed, ["userMessage", "agentMessage hi"]);
  const fork = await thread.fork();
  const { data: threads } = await client.request("thread/list", {});
  assert.deepEqual(threads.map(({ id }) => id).sort(), [thread.id, fork.id].sort());
  assert.equal((await client.request("thread/turns/list", { threadId: thread.id })).data.length, 1);
  assert.equal((await thread.compare([{ label: "a", input: "go" }]).wait()).status, "completed");
  assert.equal((await client.request("comparison/list", {})).data.length, 1);

  const command = ["sh", "-c", "echo once >> runs"];
  const executed = client.request("command/exec", { command, sandboxPolicy: { type: "dangerFullAccess" } });
  await assert.rejects(executed, /the outcome of command\/exec is unknown/);
  await nextState(client, "connected");
  assert.equal(await world.read("runs"), "once\n");
});

test("an ephemeral thread ends with its host, and says so", PATIENCE, async (context) => {
  const world = await World.open(context);
  const client = await world.spawn();
  const turn = (await client.startThread({ ephemeral: true })).turn(script(say("slow", { gate: "never" })));
  await nextEvent(client, "item/agentMessage/delta");
  await world.killHost();
  await assert.rejects(turn.result, /is no longer followed/);
});

test("a client that may not reconnect closes with the cause", PATIENCE, async (context) => {
  const world = await World.open(context);
  const client = await world.spawn({ maxAttempts: 0 });
  await Promise.all([nextState(client, "closed"), world.killHost()]);
  await assert.rejects(client.startThread(), /rookery ended with 1/);
});
