import type { Rookery } from "./client.js";
import { Comparison } from "./comparison.js";
import type * as protocol from "./generated/index.js";
import type { Unsubscribe } from "./listeners.js";
import { type Abortable, type Input, parts, type RookeryEvent } from "./messages.js";
import { Turn, type TurnResult } from "./turn.js";

/** `signal` interrupts the turn. */
export type TurnOptions = Omit<protocol.TurnStartParams, "threadId" | "input"> & Abortable;
export type ForkOptions = Omit<protocol.ThreadForkParams, "threadId"> & Abortable;
export type VariantOptions = Omit<protocol.VariantParams, "input"> & { input: Input };
/** `signal` cancels the comparison. */
export type CompareOptions = Omit<protocol.ComparisonStartParams, "threadId" | "variants"> & Abortable;

/** A thread that the client follows. */
export class Thread {
  readonly id: string;

  constructor(
    private readonly client: Rookery,
    /** What the server said as the thread was opened: its settings, its folder and its history. */
    readonly opened: protocol.ThreadOpenResponse,
  ) {
    this.id = opened.thread.id;
  }

  /** Starts a turn, or steers the one that is running. */
  turn(input: Input, { signal, ...options }: TurnOptions = {}): Turn {
    const params = { ...options, threadId: this.id, input: parts(input) };
    return new Turn(this.client, this.id, async () => (await this.client.request("turn/start", params)).turn, signal);
  }

  /** The same, for an app that wants only the result. */
  run(input: Input, options?: TurnOptions): Promise<TurnResult> {
    return this.turn(input, options).wait();
  }

  async fork({ signal, ...options }: ForkOptions = {}): Promise<Thread> {
    const params = { excludeTurns: true, ...options, threadId: this.id };
    return new Thread(this.client, await this.client.request("thread/fork", params, { signal }));
  }

  /** Runs each variant in an isolated fork, and ranks them by `check`. */
  compare(variants: VariantOptions[], { signal, ...options }: CompareOptions = {}): Comparison {
    const asParts = variants.map((variant) => ({ ...variant, input: parts(variant.input) }));
    return new Comparison(this.client, { ...options, threadId: this.id, variants: asParts }, signal);
  }

  onEvent(listener: (event: RookeryEvent) => void): Unsubscribe {
    return this.client.onEvent(listener, this.id);
  }

  async unsubscribe(): Promise<void> {
    await this.client.request("thread/unsubscribe", { threadId: this.id });
  }
}
