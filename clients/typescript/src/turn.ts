import type { Rookery } from "./client.js";
import { INVALID, RpcError, TurnFailedError } from "./errors.js";
import type * as protocol from "./generated/index.js";
import { type Input, parts, type RookeryEvent, turnOf } from "./messages.js";
import { Progress } from "./progress.js";

export interface TurnResult extends protocol.Turn {
  /** The agent's last message. */
  text: string;
  /** The thread's, as of this turn. */
  tokenUsage: protocol.ThreadTokenUsage | undefined;
}

/** Yields the turn's events up to `turn/completed`. A turn that fails throws a `TurnFailedError`. */
export class Turn extends Progress<RookeryEvent, TurnResult> {
  #started: Promise<string> | undefined;
  #id: string | undefined;
  /** What came before the id was known. */
  readonly #early: RookeryEvent[] = [];
  readonly #items: protocol.ThreadItem[] = [];
  #tokenUsage: protocol.ThreadTokenUsage | undefined;
  #hasBegun = false;

  /** `start` gives the turn to follow. */
  constructor(client: Rookery, threadId: string, start: () => Promise<protocol.Turn>, signal?: AbortSignal) {
    super(client, threadId, signal);
    this.begin(async () => {
      this.#started = start().then((turn) => this.#adopt(turn));
      await this.#started;
    });
  }

  /** Resolves once the server has stored the message. */
  get id(): Promise<string> {
    return this.#started ?? this.result.then((turn) => turn.id);
  }

  async steer(input: Input): Promise<void> {
    const params = { threadId: this.threadId, expectedTurnId: await this.id, input: parts(input) };
    await this.client.request("turn/steer", params);
  }

  /** The turn then ends with the status `interrupted`. It does nothing to one that has ended. */
  async interrupt(): Promise<void> {
    const params = { threadId: this.threadId, turnId: await this.id };
    await this.client.request("turn/interrupt", params).catch((error) => {
      if (!(error instanceof RpcError && error.code === INVALID)) throw error;
    });
  }

  protected stop(): Promise<void> {
    return this.interrupt();
  }

  protected hear(event: RookeryEvent): void {
    if (this.#id === undefined) return void this.#early.push(event);
    if (event.method === "thread/reset") return this.fail(new Error("the thread was reverted: read it again"));
    if (event.method !== "warning" && turnOf(event) !== this.#id) return;
    // The server says it again when it continues a parked turn.
    if (event.method === "turn/started" && this.#hasBegun) return;
    this.#hasBegun ||= event.method === "turn/started";
    this.update(event);
    if (event.method === "item/completed") this.#items.push(event.params.item);
    if (event.method === "thread/tokenUsage/updated") this.#tokenUsage = event.params.tokenUsage;
    if (event.method === "turn/completed") this.#conclude(event.params.turn);
  }

  async #adopt(turn: protocol.Turn): Promise<string> {
    this.#id = turn.id;
    this.#items.push(...turn.items);
    const early = this.#early.splice(0).filter((event) => turnOf(event) === turn.id);
    early.forEach((event) => this.hear(event));
    // The app repeated a message of its own, whose turn had ended.
    if (turn.status !== "inProgress" && !early.some((event) => event.method === "turn/completed")) {
      this.#items.push(...(await this.#storedItems(turn.id)));
      this.#conclude(turn);
    }
    return turn.id;
  }

  async #storedItems(turnId: string): Promise<protocol.ThreadItem[]> {
    const items = [];
    let cursor: string | null = null;
    do {
      const params: protocol.ThreadItemsListParams = { threadId: this.threadId, turnId, cursor, sortDirection: "asc" };
      const page = await this.client.request("thread/items/list", params);
      items.push(...page.data.map((entry) => entry.item));
      cursor = page.nextCursor;
    } while (cursor !== null);
    return items;
  }

  #conclude(turn: protocol.Turn): void {
    if (turn.status === "failed") return this.fail(new TurnFailedError(turn));
    const items = [...new Map([...this.#items, ...turn.items].map((item) => [item.id, item])).values()];
    const text = items.findLast((item) => item.type === "agentMessage")?.text ?? "";
    this.finish({ ...turn, items, text, tokenUsage: this.#tokenUsage });
  }
}
