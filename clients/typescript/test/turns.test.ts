import assert from "node:assert/strict";
import { test } from "node:test";

import { type Approval, ConnectionError, RpcError, spawn, TurnFailedError } from "../src/node.js";
import { Screen } from "./screen.js";
import { call, escalated, say, script, sh } from "./script.js";
import { nextEvent, PATIENCE, World } from "./world.js";

test("a turn streams its items, and gives its answer", PATIENCE, async (context) => {
  const client = await (await World.open(context)).spawn();
  const answer = `é\u2028😀 ${"long ".repeat(40_000)}end`;
  const turn = (await client.startThread()).turn(script(sh("echo hi"), say(answer, { thinking: "hm", chunks: 3 })));
  const { completed } = await Screen.of(turn);
  assert.deepEqual(completed, ["userMessage", "commandExecution hi", "reasoning hm", `agentMessage ${answer}`]);
  const { status, text, items, tokenUsage } = await turn.result;
  assert.deepEqual([status, text, items.length], ["completed", answer, 4]);
  assert(tokenUsage && tokenUsage.total.totalTokens > 0);
});

test("callbacks answer approvals, questions and calls of the app's tools", PATIENCE, async (context) => {
  const world = await World.open(context);
  const approvals: Approval[] = [];
  const asked: string[] = [];
  const client = await world.spawn({
    onApproval: (approval) => (approvals.push(approval) === 1 ? "accept" : "decline"),
    onQuestion: ({ questions }) => (asked.push(...questions.map(({ question }) => question)), { colour: "teal" }),
    onToolCall: (called) => `ticket ${JSON.stringify(called.arguments)} is open`,
  });
  const thread = await client.startThread({
    approvalPolicy: "on-request",
    dynamicTools: [{ name: "ticket", description: "Reads a ticket", inputSchema: { type: "object" } }],
  });
  const questions = [{ id: "colour", header: "Colour", question: "Which?" }];
  const steps = [escalated("echo yes > a"), escalated("echo no > a"), call("request_user_input", { questions })];
  const { items } = await thread.run(script(...steps, call("ticket", { id: 7 })));

  assert.equal(await world.read("a"), "yes\n");
  assert.deepEqual([approvals.map(({ type }) => type), asked], [["command", "command"], ["Which?"]]);
  const content = items.find((item) => item.type === "dynamicToolCall")?.contentItems;
  assert.deepEqual(content, [{ type: "inputText", text: 'ticket {"id":7} is open' }]);
  const { dataBase64: log } = await client.request("store/export", { threadId: thread.id });
  assert.match(atob(log), /teal/);
});

test("an approval is refused if there is no callback, or it throws", PATIENCE, async (context) => {
  const world = await World.open(context);
  for (const onApproval of [undefined, () => Promise.reject(new Error("no window"))]) {
    const thread = await (await world.spawn({ onApproval })).startThread({ approvalPolicy: "on-request" });
    const { items } = await thread.run(script(escalated("touch a")));
    assert.equal(items.find((item) => item.type === "commandExecution")?.status, "declined");
  }
});

test("a signal interrupts the turn, and withdraws its approval", PATIENCE, async (context) => {
  const stop = new AbortController();
  let wanted: AbortSignal | undefined;
  const client = await (
    await World.open(context)
  ).spawn({
    onApproval(_, signal) {
      wanted = signal;
      stop.abort();
      return new Promise(() => {});
    },
  });
  const thread = await client.startThread({ approvalPolicy: "on-request" });
  await assert.rejects(thread.run(script(escalated("touch a")), { signal: stop.signal }), { name: "AbortError" });
  assert.equal(wanted?.aborted, true);
  await assert.rejects(thread.run("never sent", { signal: stop.signal }), { name: "AbortError" });
  const { data } = await client.request("thread/turns/list", { threadId: thread.id });
  assert.deepEqual(
    data.map(({ status }) => status),
    ["interrupted"],
  );
});

test("a fork has its parent's history, and a repeated message gives its first answer", PATIENCE, async (context) => {
  const client = await (await World.open(context)).spawn();
  const thread = await client.startThread();
  const first = await thread.run(script(say("one")), { clientUserMessageId: "m" });
  const again = await thread.run(script(say("one")), { clientUserMessageId: "m" });
  assert.deepEqual([again.id, again.text, again.items], [first.id, "one", first.items]);
  const fork = await thread.fork();
  assert.equal((await fork.run(script(say("two")))).text, "two");
  const count = async (threadId: string) => (await client.request("thread/turns/list", { threadId })).data.length;
  assert.deepEqual([await count(thread.id), await count(fork.id)], [1, 2]);
});

test("a signal cancels a comparison", PATIENCE, async (context) => {
  const client = await (await World.open(context)).spawn();
  const stop = new AbortController();
  const variants = [{ label: "a", input: script(say("slow", { gate: "never" })) }];
  const comparison = (await client.startThread()).compare(variants, { signal: stop.signal });
  const comparisonId = await comparison.id;
  stop.abort();
  await assert.rejects(comparison.result, { name: "AbortError" });
  assert.equal((await client.request("comparison/read", { comparisonId })).comparison.status, "cancelled");
});

test("each failure has its class, and names its cause", PATIENCE, async (context) => {
  const world = await World.open(context);
  await assert.rejects(spawn({ command: `${world.root}/absent` }), /cannot start .*absent/);
  await assert.rejects(spawn({ env: world.env, args: ["--nonsense"] }), /ended with 2: .*--nonsense/s);
  const client = await world.spawn();
  await assert.rejects(client.resumeThread("nonsense"), RpcError);
  const thread = await client.startThread();
  await assert.rejects(Screen.of(thread.turn(script(say("", { faults: [{ status: 400 }] })))), TurnFailedError);

  const cutOff = thread.turn(script(say("slow", { gate: "never" })));
  await nextEvent(client, "item/agentMessage/delta");
  await client.close();
  await assert.rejects(cutOff.result, ConnectionError);
  await assert.rejects(client.request("thread/list", {}), /the client is closed/);
  assert.deepEqual(client.state, { status: "closed", error: undefined });
});
