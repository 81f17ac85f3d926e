export type Unsubscribe = () => void;

/** Listeners by topic, so that an event costs the same however many threads have one. */
export class Listeners<Value> {
  readonly #byTopic = new Map<string, Set<(value: Value) => void>>();

  add(topic: string, listener: (value: Value) => void): Unsubscribe {
    const listeners = this.#byTopic.get(topic) ?? new Set();
    this.#byTopic.set(topic, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#byTopic.delete(topic);
    };
  }

  /** As with `EventTarget`, what a listener throws is uncaught, and the other listeners still run. */
  tell(topic: string, value: Value): void {
    for (const listener of [...(this.#byTopic.get(topic) ?? [])]) {
      try {
        listener(value);
      } catch (thrown) {
        queueMicrotask(() => {
          throw thrown;
        });
      }
    }
  }
}

/** Calls `listener` when the signal aborts, or now if it has. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): Unsubscribe {
  if (signal?.aborted) listener();
  else signal?.addEventListener("abort", listener, { once: true });
  return () => signal?.removeEventListener("abort", listener);
}
