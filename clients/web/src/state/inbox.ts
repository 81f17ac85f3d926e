// The approvals and questions of all threads. The server asks only those who follow a thread.

import { signal } from "@preact/signals";
import type { protocol, RequestHandlers } from "rookery-sdk";

import { entries } from "./board";
import { type Hold, hold } from "./following";

const REACTION_MS = 600;
const KINDS = [
  "item/commandExecution/requestApproval",
  "item/fileChange/requestApproval",
  "item/permissions/requestApproval",
  "item/tool/requestUserInput",
  "mcpServer/elicitation/request",
] as const;

type Kind = (typeof KINDS)[number];
type Requests = protocol.ServerRequestMap;
export type AskOf<K extends Kind> = {
  key: number;
  kind: K;
  params: Requests[K]["params"];
  answer: (result: Requests[K]["result"]) => void;
};
export type Ask = { [K in Kind]: AskOf<K> }[Kind];

/** The oldest first. */
export const inbox = signal<Ask[]>([]);
let nextKey = 0;
let withdrawnAt = 0;

/** Whether a request has just left by itself, so that another may have moved under a pointer that was aimed at it. */
export function hasJustShifted(): boolean {
  return Math.abs(Date.now() - withdrawnAt) < REACTION_MS;
}

export const requestHandlers: RequestHandlers = Object.fromEntries(
  KINDS.map((kind) => [kind, (params: Ask["params"], withdrawn: AbortSignal) => put(kind, params, withdrawn)]),
);

function put(kind: Kind, params: Ask["params"], withdrawn: AbortSignal): Promise<unknown> {
  return new Promise((resolve) => {
    const key = nextKey++;
    const answer = (result?: unknown) => {
      inbox.value = inbox.value.filter((other) => other.key !== key);
      resolve(result);
    };
    withdrawn.addEventListener("abort", () => {
      if (inbox.value.some((other) => other.key === key)) withdrawnAt = Date.now();
      answer();
    });
    inbox.value = [...inbox.value, { key, kind, params, answer } as Ask];
  });
}

const held = new Map<string, Hold>();

// A thread is held until it rests, or one whose own client has left would be parked right after its answer.
entries.subscribe((known) => {
  for (const [id, { pendingRequests }] of known) if (pendingRequests > 0 && !held.has(id)) held.set(id, hold(id));
  for (const [id, { release }] of held) {
    const entry = known.get(id);
    if (entry?.thread.status.type === "active" || entry?.pendingRequests) continue;
    held.delete(id);
    release();
  }
});
