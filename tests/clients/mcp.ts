// The official MCP SDK against `rookery mcp-server`. tests/rookery/bridges/official_clients.rs sets the scene.

import assert from "node:assert/strict";
import { Client, type ElicitResult } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { z } from "zod";

const Answer = z.object({ threadId: z.string(), content: z.string() });
const Compared = z.object({ comparison: z.object({ id: z.string(), ranking: z.array(z.string()) }) });

const binary = process.argv[2];
assert(binary, "give the path of rookery");

const answers: ElicitResult[] = [
  { action: "decline" },
  { action: "accept", content: {} },
  { action: "accept", content: { db: "Redis" } },
];
const client = new Client({ name: "official-mcp-sdk", version: "1" }, { capabilities: { elicitation: { form: {} } } });
client.setRequestHandler("elicitation/create", (): ElicitResult => answers.shift() ?? assert.fail("asked too often"));
const env = z.record(z.string(), z.string()).parse({ ...process.env });
await client.connect(new StdioClientTransport({ command: binary, args: ["mcp-server"], env }));

// From here on the SDK checks each result against its tool's output schema.
const { tools } = await client.listTools();
assert.deepEqual(
  tools.map((tool) => tool.name),
  ["codex", "codex-reply", "compare", "compare-diff", "compare-promote", "compare-discard"],
);

let progress = "";

async function call(name: string, input: Record<string, unknown>): Promise<unknown> {
  const result = await client.callTool({ name, arguments: input }, { onprogress: (news) => (progress += news.message) });
  assert.equal(result.isError, false, JSON.stringify(result));
  return result.structuredContent;
}

const { threadId, content } = Answer.parse(await call("codex", { prompt: "work" }));
assert.equal(content, "It is edited.");
assert.match(progress, /\$ echo hello/);

await call("codex-reply", { threadId, prompt: "ask" });
assert.deepEqual(answers, []);

const abort = new AbortController();
const waiting = client.callTool(
  { name: "codex", arguments: { prompt: "wait" } },
  { signal: abort.signal, onprogress: (news) => news.message?.startsWith("$ ") && abort.abort("enough") },
);
await assert.rejects(waiting, /enough/);

const { comparison } = Compared.parse(await call("compare", { prompt: "answer", check: "grep 42 answer", count: 2 }));
const winner = { comparisonId: comparison.id, label: comparison.ranking[0] };
assert.match(JSON.stringify(await call("compare-diff", winner)), /\+42/);
await call("compare-promote", winner);
await call("compare-discard", { comparisonId: comparison.id });

await client.close();
