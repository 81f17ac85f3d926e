// The generated maps, as the types that the SDK's signatures use.

import type * as protocol from "./generated/index.js";

export type Method = keyof protocol.ClientRequestMap;
export type Params<M extends Method> = protocol.ClientRequestMap[M]["params"];
export type Result<M extends Method> = protocol.ClientRequestMap[M]["result"];

/** A request that `method` tells the type of. */
export type Call = { [M in Method]: { method: M; params: Params<M> } }[Method];
export type Answered = { [M in Method]: { method: M; params: Params<M>; result: Result<M> } }[Method];

/** What the SDK itself has to tell. */
export type SdkEvent =
  /** A crash cut this item off, and it will never complete. Take it off the screen. */
  | { method: "item/dropped"; params: { threadId: string; turnId: string; itemId: string } }
  /** The thread is still followed, but what was missed cannot be told, as after a revert. Read it again. */
  | { method: "thread/reset"; params: { threadId: string } }
  /** No more will be heard of the thread. */
  | { method: "thread/unfollowed"; params: { threadId: string; reason: string } };

export type RookeryEvent = protocol.ServerNotification | SdkEvent;
export type EventMethod = RookeryEvent["method"];
export type EventParams<M extends EventMethod> = { [E in RookeryEvent as E["method"]]: E["params"] }[M];

/** Plain text, or the protocol's parts. */
export type Input = string | protocol.UserInput[];

export interface Abortable {
  signal?: AbortSignal;
}

export function parts(input: Input): protocol.UserInput[] {
  return typeof input === "string" ? [{ type: "text", text: input }] : input;
}

/** The thread that an event is about. That of a comparison is its parent. */
export function threadOf({ params }: RookeryEvent): string | undefined {
  const about = params as { threadId?: string | null; thread?: { id: string }; comparison?: { threadId: string } };
  return about.threadId ?? about.thread?.id ?? about.comparison?.threadId;
}

export function turnOf({ params }: RookeryEvent): string | undefined {
  const about = params as { turnId?: string; turn?: { id: string } };
  return about.turnId ?? about.turn?.id;
}

/** Only durable notifications have one. */
export function seqOf({ params }: RookeryEvent): number | undefined {
  return (params as { seq?: number | null }).seq ?? undefined;
}
