import assert from "node:assert/strict";

import type { RookeryEvent } from "../src/node.js";

/** What an app would show that only appends. It fails on whatever is missing, doubled or out of order. */
export class Screen {
  readonly dropped: string[] = [];
  /** The streamed text of each item that completed, after its type. */
  readonly completed: string[] = [];
  readonly #started = new Set<string>();
  readonly #open = new Map<string, string>();

  static async of(events: AsyncIterable<RookeryEvent> | Iterable<RookeryEvent>): Promise<Screen> {
    const screen = new Screen();
    for await (const event of events) screen.#show(event);
    assert.deepEqual([...screen.#open], []);
    return screen;
  }

  #show({ method, params }: RookeryEvent): void {
    if (method === "item/started") {
      assert(!this.#started.has(params.item.id), "an item started twice");
      this.#started.add(params.item.id);
      this.#open.set(params.item.id, "");
    } else if (method === "item/completed") {
      this.completed.push(`${params.item.type} ${this.#take(params.item.id)}`.trim());
    } else if (method === "item/dropped") {
      this.dropped.push(this.#take(params.itemId));
    } else if ("delta" in params) {
      this.#open.set(params.itemId, this.#take(params.itemId) + params.delta);
    }
  }

  #take(itemId: string): string {
    const text = this.#open.get(itemId);
    assert(text !== undefined, "news of an item that is not open");
    this.#open.delete(itemId);
    return text;
  }
}
