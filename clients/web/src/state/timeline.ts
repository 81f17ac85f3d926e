// One followed thread: what is live, and as much of its history as was asked for.

import { batch, type Signal, signal } from "@preact/signals";
import type { protocol, RookeryEvent } from "rookery-sdk";

import { attempt, messageOf } from "./notices";
import { request } from "./server";

const PAGE = 60;
/** Deltas that come faster are drawn together. */
const DRAW_MS = 40;
const MAX_LIVE_OUTPUT = 200_000;

export interface Row {
  id: string;
  turnId: string;
  item: Signal<protocol.ThreadItem>;
}

type Delta = Extract<RookeryEvent, { params: protocol.DeltaNotification }>;

export class Timeline {
  readonly thread = signal<protocol.Thread | undefined>(undefined);
  readonly rows = signal<Row[]>([]);
  readonly turns = signal<ReadonlyMap<string, protocol.Turn>>(new Map());
  /** The turn that has not ended. It is parked unless the thread is active. */
  readonly openTurn = signal<string | undefined>(undefined);
  readonly plan = signal<protocol.TurnPlanNotification | null>(null);
  readonly diff = signal("");
  /** Why a model call is being tried again. */
  readonly retrying = signal("");
  /** Why the thread is not followed. */
  readonly problem = signal("");
  /** Messages that the server has taken, by their client ids, and that the agent has yet to read. */
  readonly steering = signal<Array<{ clientId: string; text: string }>>([]);
  readonly hasEarlier = signal(true);

  readonly #byId = new Map<string, Row>();
  #deltas: Delta[] = [];
  #opened: Promise<void>;
  #loading: Promise<void> | undefined;
  /** Replaced when the history is, so that a page of the old one is dropped. */
  #cursors: { items?: string | null; turns?: string | null } = {};
  #wantsHistory = false;
  #hasPage = false;
  #status: protocol.ThreadStatus | undefined;

  constructor(readonly id: string) {
    this.#opened = this.#open();
  }

  /** The inbox follows threads without this. */
  showHistory(): void {
    if (this.#wantsHistory) return;
    this.#wantsHistory = true;
    this.loadEarlier();
  }

  loadEarlier(): void {
    if (this.#loading) return;
    const loading = this.#loadPage().finally(() => this.#loading === loading && (this.#loading = undefined));
    attempt((this.#loading = loading));
  }

  /** After it was archived, or could not be followed. */
  reopen(): void {
    this.#opened = this.#open();
    this.#startOver();
  }

  async #open(): Promise<void> {
    const threadId = this.id;
    try {
      const opened = await request("thread/resume", { threadId, continueTurn: false, excludeTurns: true });
      Object.assign(this.#cursors, { items: opened.itemsBackwardsCursor, turns: opened.turnsBackwardsCursor });
      // Its status may have changed in the same breath.
      this.thread.value = { ...opened.thread, status: this.#status ?? opened.thread.status };
      this.problem.value = "";
    } catch (thrown) {
      this.problem.value = messageOf(thrown);
      this.thread.value = (await request("thread/read", { threadId }).catch(() => undefined))?.thread;
    }
  }

  async #loadPage(): Promise<void> {
    await this.#opened;
    const [threadId, cursors, isFirst] = [this.id, this.#cursors, !this.#hasPage];
    if (!this.thread.value) return void (this.hasEarlier.value = false);
    const page = await request("thread/items/list", {
      threadId,
      cursor: cursors.items,
      limit: PAGE,
      sortDirection: "desc",
    });
    if (cursors !== this.#cursors) return;
    const earlier = page.data.filter(({ item }) => !this.#byId.has(item.id)).reverse();
    [cursors.items, this.#hasPage] = [page.nextCursor, true];
    this.rows.value = [...earlier.map(({ turnId, item }) => this.#newRow(turnId, item)), ...this.rows.value];
    this.hasEarlier.value = page.nextCursor !== null;

    const limit = new Set(earlier.map(({ turnId }) => turnId).filter((id) => !this.turns.value.has(id))).size;
    const [turns, planned] = await Promise.all([
      limit > 0 && cursors.turns !== null
        ? request("thread/turns/list", { threadId, cursor: cursors.turns, limit: limit + 1, itemsView: "notLoaded" })
        : undefined,
      isFirst ? request("thread/plan/get", { threadId }) : undefined,
    ]);
    if (cursors !== this.#cursors) return;
    this.plan.value ??= planned?.plan ?? null;
    if (turns) cursors.turns = turns.nextCursor;
    batch(() => turns?.data.filter(({ id }) => !this.turns.value.has(id)).forEach((turn) => this.#noteTurn(turn)));
  }

  hear(event: RookeryEvent): void {
    const { method, params } = event;
    if ("delta" in params) {
      if (this.#deltas.push(event as Delta) === 1) setTimeout(() => this.#drawDeltas(), DRAW_MS);
      return;
    }
    this.#drawDeltas();
    switch (method) {
      case "item/started":
      case "item/completed":
        this.retrying.value = "";
        return this.#put(params.turnId, params.item);
      case "item/dropped":
        this.#byId.delete(params.itemId);
        this.rows.value = this.rows.value.filter(({ id }) => id !== params.itemId);
        return;
      case "turn/started":
      case "turn/completed":
        this.retrying.value = "";
        if (method === "turn/completed") this.steering.value = [];
        return this.#noteTurn(params.turn);
      case "turn/plan/updated":
        this.plan.value = params;
        return;
      case "turn/diff/updated":
        this.diff.value = params.diff;
        return;
      case "error":
        this.retrying.value = params.willRetry ? params.error.message : "";
        return;
      case "thread/status/changed":
        this.#status = params.status;
        return this.#update({ status: params.status });
      case "thread/name/updated":
        return this.#update({ name: params.threadName });
      case "thread/settings/updated": {
        const { model, modelProvider, cwd } = params.threadSettings;
        return this.#update({ model, modelProvider, cwd });
      }
      case "thread/reverted":
      case "thread/reset":
        return this.#startOver();
      case "thread/unfollowed":
        // The end of an earlier timeline's subscription comes before this one has its thread.
        if (this.thread.value) this.problem.value = `This thread is closed: ${params.reason}.`;
    }
  }

  #startOver(): void {
    this.#byId.clear();
    [this.#cursors, this.#loading, this.#hasPage] = [{}, undefined, false];
    batch(() => {
      this.rows.value = [];
      this.turns.value = new Map();
      this.openTurn.value = undefined;
      this.plan.value = null;
      this.diff.value = "";
      this.hasEarlier.value = true;
    });
    if (this.#wantsHistory) this.loadEarlier();
  }

  #update(change: Partial<protocol.Thread>): void {
    this.thread.value &&= { ...this.thread.value, ...change };
  }

  #noteTurn(turn: protocol.Turn): void {
    this.turns.value = new Map(this.turns.value).set(turn.id, turn);
    if (turn.status === "inProgress") this.openTurn.value = turn.id;
    else if (this.openTurn.value === turn.id) this.openTurn.value = undefined;
  }

  #newRow(turnId: string, item: protocol.ThreadItem): Row {
    const row = { id: item.id, turnId, item: signal(item) };
    this.#byId.set(item.id, row);
    return row;
  }

  #put(turnId: string, item: protocol.ThreadItem): void {
    const known = this.#byId.get(item.id);
    if (known) known.item.value = item;
    else this.rows.value = [...this.rows.value, this.#newRow(turnId, item)];
  }

  #drawDeltas(): void {
    batch(() => {
      for (const delta of this.#deltas.splice(0)) {
        const row = this.#byId.get(delta.params.itemId);
        if (row) row.item.value = extended(row.item.value, delta);
      }
    });
  }
}

function extended(item: protocol.ThreadItem, { method, params }: Delta): protocol.ThreadItem {
  switch (item.type) {
    case "agentMessage":
    case "plan":
      return { ...item, text: item.text + params.delta };
    case "commandExecution":
      return { ...item, aggregatedOutput: ((item.aggregatedOutput ?? "") + params.delta).slice(-MAX_LIVE_OUTPUT) };
    case "reasoning": {
      const field = method === "item/reasoning/textDelta" ? "content" : "summary";
      const [parts, index] = [[...item[field]], params.summaryIndex ?? params.contentIndex ?? 0];
      parts[index] = (parts[index] ?? "") + params.delta;
      return { ...item, [field]: parts };
    }
    default:
      return item;
  }
}
