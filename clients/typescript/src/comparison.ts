import type { Rookery } from "./client.js";
import type * as protocol from "./generated/index.js";
import type { RookeryEvent } from "./messages.js";
import { Progress } from "./progress.js";

/** Yields the whole comparison each time that it changes. Its result is the last of these, with the ranking. */
export class Comparison extends Progress<protocol.Comparison, protocol.Comparison> {
  #started: Promise<string> | undefined;
  #id: string | undefined;
  /** As JSON. */
  #last: string | undefined;
  /** What came before the id was known. */
  readonly #early: RookeryEvent[] = [];

  constructor(client: Rookery, params: protocol.ComparisonStartParams, signal?: AbortSignal) {
    super(client, params.threadId, signal);
    this.begin(async () => {
      this.#started = client.request("comparison/start", params).then(({ comparison }) => {
        this.#id = comparison.id;
        this.#see(comparison);
        this.#early.splice(0).forEach((event) => this.hear(event));
        return comparison.id;
      });
      await this.#started;
    });
  }

  get id(): Promise<string> {
    return this.#started ?? this.result.then((comparison) => comparison.id);
  }

  async diff(label: string): Promise<string> {
    return (await this.client.request("comparison/diff", { comparisonId: await this.id, label })).diff;
  }

  /** Merges a variant's changes into the parent's folder, and gives the files that changed. */
  async promote(label: string): Promise<string[]> {
    return (await this.client.request("comparison/promote", { comparisonId: await this.id, label })).files;
  }

  /** Removes one variant's folder, or all. */
  async discard(label?: string): Promise<void> {
    await this.client.request("comparison/discard", { comparisonId: await this.id, label });
  }

  async cancel(): Promise<void> {
    this.#see((await this.client.request("comparison/cancel", { comparisonId: await this.id })).comparison);
  }

  protected stop(): Promise<void> {
    return this.cancel();
  }

  protected hear(event: RookeryEvent): void {
    if (event.method !== "comparison/updated" && event.method !== "comparison/completed") return;
    if (this.#id === undefined) this.#early.push(event);
    else if (event.params.comparison.id === this.#id) this.#see(event.params.comparison);
  }

  /** A comparison's notifications are not durable. */
  protected override reconnected(): void {
    if (this.#id === undefined) return;
    this.client.request("comparison/read", { comparisonId: this.#id }).then(
      ({ comparison }) => this.#see(comparison),
      (error) => this.fail(error),
    );
  }

  #see(comparison: protocol.Comparison): void {
    const seen = JSON.stringify(comparison);
    if (seen !== this.#last) this.update(comparison);
    this.#last = seen;
    if (comparison.status !== "running") this.finish(comparison);
  }
}
