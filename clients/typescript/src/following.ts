// The threads that this client follows, and how far it has heard of each, so that a new connection takes them up.

import type { Connection, Outcome } from "./connection.js";
import { INVALID, OVERLOADED, RpcError } from "./errors.js";
import type { ServerNotification, Thread, ThreadResumeParams } from "./generated/index.js";
import { Items } from "./items.js";
import { type Answered, type RookeryEvent, seqOf, threadOf } from "./messages.js";

/** Well below the server's limit of requests in flight. */
const RESUMES_AT_ONCE = 128;

interface Followed {
  items: Items;
  /** The last durable notification that was passed on. */
  cursor?: number;
  /** How far the log had come when the thread was last opened. Anything up to here is history. */
  openedAt: number;
  /** As JSON. */
  status?: string;
  /** The server does not store it. */
  config?: ThreadResumeParams["config"];
  continuesTurns: boolean;
  startedWork: boolean;
  isResuming: boolean;
}

export class Following {
  readonly #threads = new Map<string, Followed>();
  #startedWork = false;

  constructor(private readonly emit: (event: RookeryEvent) => void) {}

  /** Whether the thread's work may be this client's. A sub-agent or a variant is asked about, yet not followed. */
  mayOwn(threadId: string): boolean {
    return this.#threads.get(threadId)?.startedWork ?? this.#startedWork;
  }

  /** Notes what a request did to this connection's subscriptions. */
  answered(call: Answered): void {
    switch (call.method) {
      case "thread/start":
      case "thread/fork":
      case "thread/resume": {
        const { afterSeq, config, continueTurn } = call.params as Partial<ThreadResumeParams>;
        const followed = this.#follow(call.result.thread.id);
        followed.config = config ?? followed.config;
        followed.continuesTurns ||= continueTurn ?? true;
        followed.status = JSON.stringify(call.result.thread.status);
        return opened(followed, call.result.thread, afterSeq ?? undefined);
      }
      case "turn/start":
      case "turn/steer":
      case "review/start":
      case "thread/compact/start":
      case "comparison/start":
        return this.#noteWork(this.#follow(call.params.threadId));
      case "thread/goal/set":
      case "thread/queue/add":
      case "thread/queue/start":
        return this.#noteWork(this.#threads.get(call.params.threadId));
      case "thread/unsubscribe":
        return this.#unfollow(call.params.threadId, "this client unsubscribed");
    }
  }

  notified(event: ServerNotification): void {
    const threadId = threadOf(event) ?? "";
    const followed = this.#threads.get(threadId);
    if (!followed) return this.emit(event);
    const seq = seqOf(event);
    // A sub-agent's commands reach its parent's followers at once. Its own resume will tell of them in order.
    if (followed.isResuming && (seq !== undefined || event.method.startsWith("item/"))) return;
    followed.cursor = seq ?? followed.cursor;
    if (event.method === "thread/status/changed") followed.status = JSON.stringify(event.params.status);
    followed.items.pass(event);
    if (event.method === "thread/deleted") this.#unfollow(threadId, "it was deleted");
    if (event.method === "thread/archived" && (seq ?? Infinity) > followed.openedAt) {
      this.#unfollow(threadId, "it was archived");
    }
  }

  /** Resumes every thread on a new connection. It fails only if that connection is of no use. */
  async catchUp(connection: Connection): Promise<void> {
    for (const followed of this.#threads.values()) {
      followed.isResuming = true;
      followed.items.doubt();
    }
    const waiting = [...this.#threads];
    // Under a broken configuration each resume is refused, as if its thread were gone.
    if (waiting.length > 0) await connection.request({ method: "config/read", params: {} });
    while (waiting.length > 0) {
      const batch = waiting.splice(0, RESUMES_AT_ONCE);
      await Promise.all(batch.map(([threadId, followed]) => this.#resume(connection, threadId, followed)));
    }
  }

  #resume(connection: Connection, threadId: string, followed: Followed): Promise<void> {
    const { cursor: afterSeq, config, continuesTurns: continueTurn } = followed;
    return new Promise((resolve, reject) => {
      const settle = (outcome: Outcome) => {
        if ("result" in outcome) {
          this.#resumed(followed, (outcome.result as { thread: Thread }).thread, afterSeq);
          dropCutOff(connection, threadId, followed.items);
        } else if (!(outcome.error instanceof RpcError) || outcome.error.code === OVERLOADED) {
          return reject(outcome.error);
        } else if (outcome.error.code === INVALID && afterSeq !== undefined) {
          followed.cursor = undefined;
          return resolve(this.#resume(connection, threadId, followed));
        } else {
          this.#unfollow(threadId, outcome.error.message);
        }
        resolve();
      };
      const params = { threadId, afterSeq, config, continueTurn, excludeTurns: true };
      connection.call({ method: "thread/resume", params }, settle);
    });
  }

  #resumed(followed: Followed, thread: Thread, afterSeq: number | undefined): void {
    const { id: threadId, status } = thread;
    opened(followed, thread, afterSeq);
    if (afterSeq === undefined) {
      followed.items.drop();
      this.emit({ method: "thread/reset", params: { threadId } });
    }
    if (followed.status !== JSON.stringify(status)) {
      this.notified({ method: "thread/status/changed", params: { threadId, status } });
    }
  }

  #noteWork(followed: Followed | undefined): void {
    this.#startedWork = true;
    if (followed) followed.startedWork = followed.continuesTurns = true;
  }

  #follow(threadId: string): Followed {
    const followed = this.#threads.get(threadId) ?? {
      items: new Items(threadId, this.emit),
      openedAt: 0,
      continuesTurns: false,
      startedWork: false,
      isResuming: false,
    };
    this.#threads.set(threadId, followed);
    return followed;
  }

  #unfollow(threadId: string, reason: string): void {
    if (this.#threads.delete(threadId)) this.emit({ method: "thread/unfollowed", params: { threadId, reason } });
  }
}

/** A turn that stays parked says nothing more. The answer to any later request marks the end of what is told again. */
function dropCutOff(connection: Connection, threadId: string, items: Items): void {
  if (!items.mayBeCutOff) return;
  connection.call({ method: "thread/read", params: { threadId } }, (read) => "result" in read && items.dropCutOff());
}

function opened(followed: Followed, thread: Thread, afterSeq: number | undefined): void {
  followed.openedAt = thread.seq ?? 0;
  followed.cursor = afterSeq ?? followed.openedAt;
  followed.isResuming = false;
}
