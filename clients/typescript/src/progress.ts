import type { Rookery } from "./client.js";
import { ConnectionError } from "./errors.js";
import { onAbort, type Unsubscribe } from "./listeners.js";
import type { RookeryEvent } from "./messages.js";

const MAX_UNREAD = 100_000;

/** Work on the server. Iterate over its updates, await its `result`, or both. Leaving the loop does not stop it. */
export abstract class Progress<Update, Outcome> implements AsyncIterable<Update> {
  readonly result: Promise<Outcome>;
  readonly #cleanups: Unsubscribe[] = [];
  #resolve!: (outcome: Outcome) => void;
  #reject!: (error: unknown) => void;
  /** Absent once nobody will read them. */
  #unread: Update[] | undefined = [];
  #wake: (() => void) | undefined;
  #isOver = false;

  protected constructor(
    protected readonly client: Rookery,
    readonly threadId: string,
    private readonly signal: AbortSignal | undefined,
  ) {
    this.result = new Promise((resolve, reject) => ([this.#resolve, this.#reject] = [resolve, reject]));
    // An app that only iterates meets the failure there.
    this.result.catch(() => {});
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Update, void> {
    try {
      while (this.#unread?.length !== 0 || !this.#isOver) {
        if (!this.#unread) throw new RangeError(`updates can be read once, and at most ${MAX_UNREAD} wait for it`);
        if (this.#unread.length > 0) yield* this.#unread.splice(0);
        else await new Promise<void>((resolve) => (this.#wake = resolve));
      }
      await this.result;
    } finally {
      this.#unread = undefined;
    }
  }

  /** The result, for an app that will read no updates. */
  wait(): Promise<Outcome> {
    this.#unread = undefined;
    return this.result;
  }

  protected abstract hear(event: RookeryEvent): void;

  /** Asks the server to end the work. */
  protected abstract stop(): Promise<void>;

  /** Listens first: after a lost connection, news of the work may come before the answer that names it. */
  protected begin(start: () => Promise<void>): void {
    if (this.signal?.aborted) return this.fail(this.signal.reason);
    const hear = (event: RookeryEvent) => {
      if (event.method !== "thread/unfollowed") this.hear(event);
      else this.fail(new Error(`thread ${this.threadId} is no longer followed: ${event.params.reason}`));
    };
    this.#cleanups.push(
      this.client.onEvent(hear, this.threadId),
      this.client.onState((state) => {
        if (state.status === "closed") this.fail(state.error ?? new ConnectionError("the client is closed"));
        if (state.status === "connected") this.reconnected();
      }),
    );
    start().catch((thrown) => this.fail(thrown));
    this.#cleanups.push(onAbort(this.signal, () => this.#abort()));
  }

  protected reconnected(): void {}

  protected update(update: Update): void {
    if (this.#isOver) return;
    if (this.#unread?.length === MAX_UNREAD) this.#unread = undefined;
    this.#unread?.push(update);
    this.#wake?.();
  }

  protected finish(outcome: Outcome): void {
    if (this.signal?.aborted) return this.fail(this.signal.reason);
    this.#resolve(outcome);
    this.#end();
  }

  protected fail(error: unknown): void {
    this.#reject(error);
    this.#end();
  }

  /** It fails once the server has stopped the work, so that the app may then use the thread or exit. */
  #abort(): void {
    const giveUp = () => this.fail(this.signal?.reason);
    this.stop().catch(giveUp);
    // With no server to wait for, the request to stop goes out when there is one again.
    if (this.client.state.status !== "connected") giveUp();
    else this.#cleanups.push(this.client.onState(giveUp));
  }

  #end(): void {
    this.#isOver = true;
    this.#cleanups.splice(0).forEach((cleanup) => cleanup());
    this.#wake?.();
  }
}
