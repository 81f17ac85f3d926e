import assert from "node:assert/strict";
import { test } from "node:test";

import { Ajv } from "ajv";

import { Rookery, stdio, type Transport } from "../src/node.js";
import { call, escalated, say, script, sh } from "./script.js";
import { PATIENCE, SCHEMA, World } from "./world.js";

const ajv = new Ajv({ strict: false, validateFormats: false, inlineRefs: false }).addSchema(SCHEMA, "rookery");

interface Message {
  id?: number;
  method?: string;
  params?: unknown;
  result?: unknown;
}

/** Notes each of the server's messages that the schema does not allow. */
function checking(transport: Transport, misfits: string[]): Transport {
  const methods = new Map<number | undefined, string | undefined>();
  function check(map: string, method: string | undefined, part: string, value: unknown) {
    const pointer = `rookery#/definitions/${map}/properties/${method?.replaceAll("/", "~1")}${part}`;
    if (!ajv.validate(pointer, value)) misfits.push(`${method}: ${ajv.errorsText()}`);
  }
  function hear({ id, method, params, result }: Message) {
    if (result !== undefined) check("ClientRequestMap", methods.get(id), "/properties/result", result);
    else if (id === undefined) check("ServerNotificationMap", method, "", params);
    else if (method) check("ServerRequestMap", method, "/properties/params", params);
  }
  return {
    open(peer) {
      const link = transport.open({
        lose: (cause) => peer.lose(cause),
        receive(text) {
          hear(JSON.parse(text) as Message);
          peer.receive(text);
        },
      });
      return {
        close: () => link.close(),
        send(text) {
          const { id, method } = JSON.parse(text) as Message;
          if (method) methods.set(id, method);
          link.send(text);
        },
      };
    },
  };
}

test("what the server says fits the schema", PATIENCE, async (context) => {
  const world = await World.open(context);
  const misfits: string[] = [];
  const transport = checking(stdio({ cwd: world.work, env: world.env }), misfits);
  const client = await world.adopt(Rookery.open(transport, { onApproval: () => "accept", onToolCall: () => "open" }));
  const dynamicTools = [{ name: "ticket", inputSchema: { type: "object" } }];
  const thread = await client.startThread({ sandbox: "workspace-write", approvalPolicy: "on-request", dynamicTools });
  const threadId = thread.id;

  const patch = { actions: [{ patch: "*** Begin Patch\n*** Add File: a\n+one\n*** End Patch\n" }] };
  const plan = call("update_plan", { plan: [{ step: "Look", status: "in_progress" }] });
  const question = call("request_user_input", { questions: [{ id: "a", header: "A", question: "Which?" }] });
  const helper = call("spawn_agent", { message: "help" });
  const answer = say("needle", { thinking: "hm", faults: [{ status: 500 }] });
  const tools = [sh("cat a"), escalated("touch b"), call("ticket", {}), helper, call("wait_agent", {})];
  const { items } = await thread.run(script(patch, plan, question, ...tools, answer));
  assert(new Set(items.map(({ type }) => type)).size >= 7);
  await assert.rejects(thread.run(script(say("", { faults: [{ status: 400 }] }))));
  await thread.compare([{ label: "a", input: script(sh("echo two > a")) }], { check: "true" }).wait();
  await thread.fork({ excludeTurns: false });

  await client.request("thread/name/set", { threadId, name: "a name" });
  await client.request("thread/goal/set", { threadId, objective: "rest", status: "paused" });
  await client.request("thread/search", { searchTerm: "needle" });
  await client.request("thread/read", { threadId, includeTurns: true });
  await client.request("fs/readDirectory", { path: world.work });
  for (const method of ["thread/turns/list", "thread/items/list"] as const) await client.request(method, { threadId });
  for (const method of [
    "account/read",
    "comparison/list",
    "config/read",
    "server/status",
    "skills/list",
    "thread/list",
  ] as const) {
    await client.request(method, {});
  }
  assert.deepEqual(misfits, []);
});
