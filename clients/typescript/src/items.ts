// One thread's items in flight. After a lost connection the server tells of them again from their start, and of
// finished ones only how they ended. This turns both into what an unbroken connection would have heard.

import type {
  DeltaNotification,
  ItemCompletedNotification,
  ServerNotification,
  ThreadItem,
} from "./generated/index.js";
import type { RookeryEvent } from "./messages.js";

type Delta = Extract<ServerNotification, { params: DeltaNotification }>;
/** One of an item's texts, whole. */
type Strand = { method: Delta["method"]; text: string; summaryIndex?: number; contentIndex?: number };

interface Flight {
  turnId: string;
  type: ThreadItem["type"];
  /** What was passed on of each text, and how much of that the server has told since it last started the item. */
  texts: Map<string, { passed: string; told: number }>;
  summaryParts: number;
  /** The server has not mentioned it since a connection was lost. */
  isInDoubt: boolean;
}

/** A model's output is stored only once it is whole. A tool call outlives a crash. */
const UNSTORED = new Set<ThreadItem["type"]>(["agentMessage", "plan", "reasoning"]);

export class Items {
  readonly #flights = new Map<string, Flight>();

  constructor(
    private readonly threadId: string,
    private readonly emit: (event: RookeryEvent) => void,
  ) {}

  doubt(): void {
    this.#flights.forEach((flight) => (flight.isInDoubt = true));
  }

  get mayBeCutOff(): boolean {
    return [...this.#flights.values()].some(mayBeCutOff);
  }

  /** For when the server has told all that it will of what came before. */
  dropCutOff(): void {
    this.drop(mayBeCutOff);
  }

  drop(isGone: (flight: Flight) => boolean = () => true): void {
    for (const [itemId, flight] of this.#flights) {
      if (!isGone(flight)) continue;
      this.#flights.delete(itemId);
      this.emit({ method: "item/dropped", params: { threadId: this.threadId, turnId: flight.turnId, itemId } });
    }
  }

  pass(event: ServerNotification): void {
    switch (event.method) {
      case "item/started": {
        const known = this.#flights.get(event.params.item.id);
        if (known) {
          known.isInDoubt = false;
          return known.texts.forEach((text) => (text.told = 0));
        }
        // Items are told again in the order that they started, so those that are left have been.
        this.dropCutOff();
        this.#open(event.params.item, event.params.turnId);
        break;
      }
      case "item/reasoning/summaryPartAdded": {
        const flight = this.#flights.get(event.params.itemId);
        if (flight && event.params.summaryIndex < flight.summaryParts) return;
        if (flight) flight.summaryParts = event.params.summaryIndex + 1;
        break;
      }
      case "item/agentMessage/delta":
      case "item/plan/delta":
      case "item/reasoning/summaryTextDelta":
      case "item/reasoning/textDelta":
      case "item/commandExecution/outputDelta":
        return this.#extend(event);
      case "item/completed":
        if (this.#flights.get(event.params.item.id)?.isInDoubt ?? true) this.#makeUpFor(event.params);
        this.#flights.delete(event.params.item.id);
        break;
      case "turn/completed":
        this.drop((flight) => flight.isInDoubt && flight.turnId === event.params.turn.id);
        break;
    }
    this.emit(event);
  }

  #open({ id, type }: ThreadItem, turnId: string): Flight {
    const flight: Flight = { turnId, type, texts: new Map(), summaryParts: 0, isInDoubt: false };
    this.#flights.set(id, flight);
    return flight;
  }

  #extend({ method, params }: Delta): void {
    const texts = this.#flights.get(params.itemId)?.texts;
    const name = strandName(method, params);
    const { passed, told } = texts?.get(name) ?? { passed: "", told: 0 };
    const delta = params.delta.slice(Math.max(0, passed.length - told));
    texts?.set(name, { passed: passed + delta, told: told + params.delta.length });
    if (delta) this.emit({ method, params: { ...params, delta } });
  }

  /** Tells what was missed of an item that ended meanwhile. */
  #makeUpFor({ threadId, turnId, item, completedAtMs }: ItemCompletedNotification): void {
    let flight = this.#flights.get(item.id);
    if (!flight) {
      flight = this.#open(item, turnId);
      const startedAtMs = item.startedAtMs ?? completedAtMs;
      this.emit({ method: "item/started", params: { threadId, turnId, item: asItStarted(item), startedAtMs } });
    }
    const about = { threadId, turnId, itemId: item.id };
    for (const { method, text, ...indexes } of strands(item)) {
      const { summaryIndex } = indexes;
      if (summaryIndex !== undefined) {
        this.pass({ method: "item/reasoning/summaryPartAdded", params: { ...about, summaryIndex } });
      }
      // A command's stored output may have lost its middle.
      const passed = flight.texts.get(strandName(method, indexes))?.passed ?? "";
      const delta = text.startsWith(passed) ? text.slice(passed.length) : "";
      if (delta) this.emit({ method, params: { ...about, ...indexes, delta } });
    }
  }
}

function mayBeCutOff({ isInDoubt, type }: Flight): boolean {
  return isInDoubt && UNSTORED.has(type);
}

function strandName(method: string, at: Pick<DeltaNotification, "summaryIndex" | "contentIndex">): string {
  return `${method} ${at.summaryIndex ?? at.contentIndex ?? 0}`;
}

function strands(item: ThreadItem): Strand[] {
  switch (item.type) {
    case "agentMessage":
    case "plan":
      return [{ method: `item/${item.type}/delta`, text: item.text }];
    case "commandExecution":
      return [{ method: "item/commandExecution/outputDelta", text: item.aggregatedOutput ?? "" }];
    case "reasoning":
      return [
        ...item.summary.map((text, summaryIndex): Strand => {
          return { method: "item/reasoning/summaryTextDelta", text, summaryIndex };
        }),
        ...item.content.map((text, contentIndex): Strand => ({
          method: "item/reasoning/textDelta",
          text,
          contentIndex,
        })),
      ];
    default:
      return [];
  }
}

function asItStarted(finished: ThreadItem): ThreadItem {
  const item = { ...finished, completedAtMs: null };
  switch (item.type) {
    case "agentMessage":
    case "plan":
      return { ...item, text: "" };
    case "reasoning":
      return { ...item, summary: [], content: [] };
    case "commandExecution":
      return { ...item, status: "inProgress", aggregatedOutput: null, exitCode: null, durationMs: null };
    default:
      return item;
  }
}
