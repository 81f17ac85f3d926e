// Which requests may be sent again when their answer is lost.

import type { Call, Method } from "./messages.js";

/** Doing these twice is the same as doing them once. */
const HARMLESS = new Set<Method>([
  "account/rateLimits/read",
  "account/read",
  "board/list",
  "board/watch",
  "collaborationMode/list",
  "comparison/cancel",
  "comparison/diff",
  "comparison/list",
  "comparison/read",
  "config/read",
  "configRequirements/read",
  "fs/getMetadata",
  "fs/readDirectory",
  "fs/readFile",
  "fuzzyFileSearch",
  "mcpServerStatus/list",
  "model/list",
  "modelProvider/list",
  "permissionProfile/list",
  "server/status",
  "skills/list",
  "thread/backgroundTerminals/list",
  "thread/goal/get",
  "thread/items/list",
  "thread/list",
  "thread/loaded/list",
  "thread/plan/get",
  "thread/queue/list",
  "thread/read",
  "thread/resume",
  "thread/search",
  "thread/searchOccurrences",
  "thread/turns/list",
  "thread/unsubscribe",
  "turn/interrupt",
]);

/** The server knows a repeat of these by the key in this parameter. */
const KEYS: Partial<Record<Method, string>> = {
  "comparison/start": "idempotencyKey",
  "thread/fork": "idempotencyKey",
  "thread/start": "idempotencyKey",
  "turn/start": "clientUserMessageId",
  "turn/steer": "clientUserMessageId",
};

/** The request in a form that is safe to repeat, if it has one. */
export function repeatable(call: Call): Call | undefined {
  const params: Record<string, unknown> = call.params;
  const key = KEYS[call.method];
  if (key === undefined) return HARMLESS.has(call.method) ? call : undefined;
  // An ephemeral thread is not stored, and nor is a key.
  if (params.ephemeral) return undefined;
  return { method: call.method, params: { ...params, [key]: params[key] ?? randomKey() } } as Call;
}

/** `crypto.randomUUID` is missing from pages that are served without TLS. */
function randomKey(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** How long to wait before this attempt: from about 50 ms to about 5 s, spread so that clients do not come at once. */
export function backoffMs(attempt: number): number {
  return Math.min(25 * 2 ** attempt, 5000) * (0.75 + Math.random() / 2);
}
