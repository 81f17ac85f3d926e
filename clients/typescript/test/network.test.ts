import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";

import * as browser from "../src/browser.js";
import * as node from "../src/node.js";
import { Cable } from "./cable.js";
import { Screen } from "./screen.js";
import { escalated, say, script, sh } from "./script.js";
import { nextEvent, nextState, PATIENCE, World } from "./world.js";

const WAYS = [
  { name: "Node's WebSocket", connect: node.connect, scheme: "ws" },
  { name: "a browser's WebSocket", connect: browser.connect, scheme: "ws" },
  { name: "server-sent events", connect: browser.connect, scheme: "http" },
];

for (const { name, connect, scheme } of WAYS) {
  /** `client` goes through the cable, and `other` does not. */
  async function open(context: TestContext, options: Partial<node.NetworkOptions> & node.ClientOptions = {}) {
    const world = await World.open(context);
    const { port, token } = await world.serve();
    const cable = await Cable.to(port, world);
    const url = `${scheme}://127.0.0.1:${cable.port}`;
    const client = await world.adopt(connect({ url, token, ...options }));
    const other = await world.adopt(connect({ url: `${scheme}://127.0.0.1:${port}`, token }));
    return { world, cable, client, other, url };
  }

  test(`${name}: a message in flight goes on where it broke off`, PATIENCE, async (context) => {
    const { world, cable, client } = await open(context);
    const turn = (await client.startThread()).turn(script(say("😀bcd", { thinking: "hm", chunks: 2, gate: "go" })));
    await nextEvent(client, "item/agentMessage/delta");
    cable.cut();
    cable.mend();
    await nextState(client, "connected");
    world.openGate("go");
    const { completed, dropped } = await Screen.of(turn);
    assert.deepEqual([completed, dropped], [["userMessage", "reasoning hm", "agentMessage 😀bcd"], []]);
  });

  test(`${name}: a turn that ended meanwhile is told as if live`, PATIENCE, async (context) => {
    const { world, cable, client, other } = await open(context);
    const thread = await client.startThread();
    const actions = [...say("abcd").actions, ...sh("echo hi").actions];
    const turn = thread.turn(script({ actions, chunks: 2, gate: "go" }, say("end", { thinking: "hm" })));
    await nextEvent(client, "item/agentMessage/delta");
    await other.resumeThread(thread.id);
    cable.cut();
    world.openGate("go");
    await nextEvent(other, "turn/completed");
    cable.mend();
    const expected = ["userMessage", "agentMessage abcd", "commandExecution hi", "reasoning hm", "agentMessage end"];
    assert.deepEqual((await Screen.of(turn)).completed, expected);
  });

  test(`${name}: a turn survives a killed host, and an onlooker refuses nothing`, PATIENCE, async (context) => {
    const { world, client, other } = await open(context, {
      async onApproval() {
        // Whatever the onlooker says has been heard by then.
        await other.resumeThread(thread.id);
        await other.request("thread/read", { threadId: thread.id });
        return "accept" as const;
      },
    });
    const thread: node.Thread = await client.startThread({ approvalPolicy: "on-request" });
    const turn = thread.turn(script(say("abcd", { chunks: 2, gate: "go" })));
    await nextEvent(client, "item/agentMessage/delta");
    await Promise.all([nextState(client, "connected"), world.killHost()]);
    world.openGate("go");
    assert.deepEqual((await Screen.of(turn)).completed, ["userMessage", "agentMessage abcd"]);
    assert.equal((await Screen.of(thread.turn(script(escalated("echo ran"))))).completed[1], "commandExecution ran");
  });

  test(`${name}: a link that falls silent is replaced, and a wrong token is refused`, PATIENCE, async (context) => {
    const { cable, client, url } = await open(context, { heartbeatMs: 500 });
    await assert.rejects(connect({ url, token: "wrong" }), /401|refuses the token|non-101/);
    cable.stall();
    const [state, page] = await Promise.all([nextState(client, "reconnecting"), client.request("thread/list", {})]);
    assert.match(String("error" in state && state.error), /stopped answering/);
    assert.deepEqual(page.data, []);
  });

  test(`${name}: a revert or a deletion meanwhile is reported`, PATIENCE, async (context) => {
    const { cable, client, other } = await open(context);
    const [reverted, deleted] = await Promise.all([client.startThread(), client.startThread()]);
    const { id: beforeTurnId } = await reverted.run("hello");
    cable.cut();
    await other.request("thread/revert", { threadId: reverted.id, beforeTurnId });
    await other.request("thread/delete", { threadId: deleted.id });
    cable.mend();
    const [reset, gone] = await Promise.all([
      nextEvent(client, "thread/reset"),
      nextEvent(client, "thread/unfollowed"),
    ]);
    assert.deepEqual([reset.threadId, gone.threadId], [reverted.id, deleted.id]);
    assert.equal((await reverted.run("again")).text, "ok");
  });
}

test("a thread outlasts a configuration that is broken as the client comes back", PATIENCE, async (context) => {
  const world = await World.open(context);
  const { port, token } = await world.serve();
  const cable = await Cable.to(port, world);
  const client = await world.adopt(node.connect({ url: `ws://127.0.0.1:${cable.port}`, token }));
  const turn = (await client.startThread()).turn(script(say("abcd", { chunks: 2, gate: "go" })));
  await nextEvent(client, "item/agentMessage/delta");
  await world.write("../home/config.toml", "model = ");
  cable.cut();
  cable.mend();
  const hasNamedCause = (state: node.ConnectionState) => "error" in state && /config\.toml/.test(String(state.error));
  await Promise.race([turn.result, new Promise((tell) => client.onState((state) => hasNamedCause(state) && tell(0)))]);
  await world.write("../home/config.toml", "");
  world.openGate("go");
  assert.equal((await turn.result).text, "abcd");
});

test("a thousand threads are caught up with", PATIENCE, async (context) => {
  const world = await World.open(context);
  const { port, token } = await world.serve();
  const cable = await Cable.to(port, world);
  const client = await world.adopt(browser.connect({ url: `ws://127.0.0.1:${cable.port}`, token }));
  const other = await world.spawn();
  const threads = await Promise.all(Array.from({ length: 1000 }, () => client.startThread()));
  const names: string[] = [];
  client.on("thread/name/updated", ({ threadName }) => names.push(String(threadName)));
  cable.cut();
  await Promise.all(threads.map(({ id }) => other.request("thread/name/set", { threadId: id, name: id })));
  cable.mend();
  await Promise.all(threads.map(({ id }) => client.request("thread/goal/get", { threadId: id })));
  assert.deepEqual(names.sort(), threads.map(({ id }) => id).sort());
});
