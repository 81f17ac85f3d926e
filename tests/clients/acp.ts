// The official ACP SDK against `rookery acp`. tests/rookery/bridges/official_clients.rs sets the scene.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import { Ajv2020 } from "ajv/dist/2020.js";

const binary = process.argv[2];
assert(binary, "give the path of rookery");
const child = spawn(binary, ["acp"], { stdio: ["pipe", "pipe", "inherit"] });
const exited = once(child, "exit");

// The SDK passes over what it cannot read, so the published schema judges what the agent sends unasked.
const ajv = new Ajv2020({ strict: false, validateFormats: false });
ajv.addSchema(createRequire(import.meta.url)("@agentclientprotocol/sdk/schema/v1/schema.json") as object, "acp");
const definitions: Record<string, string> = {
  "session/update": "SessionNotification",
  "session/request_permission": "RequestPermissionRequest",
  "elicitation/create": "CreateElicitationRequest",
};

function checked(message: acp.AnyMessage): acp.AnyMessage {
  if ("method" in message && !ajv.validate(`acp#/$defs/${definitions[message.method]}`, message.params)) {
    assert.fail(`${JSON.stringify(message)}: ${ajv.errorsText()}`);
  }
  return message;
}

let updates: acp.SessionUpdate[] = [];
let onToolCall: (() => void) | undefined;
const permissions: acp.PermissionOptionKind[] = ["reject_once", "allow_once"];

const editor = acp
  .client({ name: "official-acp-sdk" })
  .onNotification("session/update", ({ params }): void => {
    updates.push(params.update);
    if (params.update.sessionUpdate === "tool_call") onToolCall?.();
  })
  .onRequest("session/request_permission", ({ params }): acp.RequestPermissionResponse => {
    const kind = permissions.shift();
    const { optionId } = params.options.find((option) => option.kind === kind) ?? assert.fail("no such option");
    return { outcome: { outcome: "selected", optionId } };
  })
  .onRequest("elicitation/create", (): acp.CreateElicitationResponse => ({ action: "accept", content: { db: "Redis" } }));

function textOf(kind: "user_message_chunk" | "agent_message_chunk" | "agent_thought_chunk"): string {
  return updates.map((it) => (it.sessionUpdate === kind && it.content.type === "text" ? it.content.text : "")).join("");
}

function assertShowsTheWork(): void {
  assert.match(textOf("agent_message_chunk"), /^It is edited\./);
  assert.equal(textOf("agent_thought_chunk"), "Let me see.");
  const [command, patch] = updates.filter((it) => it.sessionUpdate === "tool_call");
  assert.deepEqual([command?.kind, patch?.kind, patch?.content?.[0]?.type], ["execute", "edit", "diff"]);
}

const { writable, readable } = acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout));
const checking = new TransformStream<acp.AnyMessage, acp.AnyMessage>({ transform: (it, out) => out.enqueue(checked(it)) });
const stream: acp.Stream = { writable, readable: readable.pipeThrough(checking) };
await editor.connectWith(stream, async (agent: acp.ClientContext): Promise<void> => {
  const hello: acp.InitializeRequest = {
    protocolVersion: acp.PROTOCOL_VERSION,
    clientCapabilities: { elicitation: { form: {} } },
  };
  assert.equal((await agent.request("initialize", hello)).agentInfo?.name, "rookery");
  const place: acp.NewSessionRequest = { cwd: process.cwd(), mcpServers: [] };
  const { sessionId, modes } = await agent.request("session/new", place);
  assert.equal(modes?.currentModeId, "workspace");
  const prompt = async (text: string): Promise<acp.StopReason> =>
    (await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] })).stopReason;

  assert.equal(await prompt("work"), "end_turn");
  assertShowsTheWork();
  assert(updates.some((it) => it.sessionUpdate === "plan" && it.entries[0]?.content === "edit"));

  assert.equal(await prompt("ask"), "end_turn");
  assert.deepEqual(permissions, []);

  onToolCall = (): void => void agent.notify("session/cancel", { sessionId });
  assert.equal(await prompt("wait"), "cancelled");
  onToolCall = undefined;

  await agent.request("session/set_config_option", { sessionId, configId: "mode", value: "read-only" });
  await agent.request("session/close", { sessionId });
  assert.equal((await agent.request("session/list", {})).sessions[0]?.sessionId, sessionId);
  updates = [];
  assert.equal((await agent.request("session/load", { sessionId, cwd: place.cwd, mcpServers: [] })).modes?.currentModeId, "read-only");
  assertShowsTheWork();
  assert.equal(textOf("user_message_chunk"), "workaskwait");

  child.stdin.end();
});
assert.deepEqual(await exited, [0, null]);
