// JSON-RPC over one link, from its opening to its loss.

import { ConnectionError, RpcError } from "./errors.js";
import type { RequestId, ServerNotification, ServerRequest } from "./generated/index.js";
import type { Call } from "./messages.js";
import type { Link, Transport } from "./transports/transport.js";

const SILENT_BEATS = 3;

/** How many beats of silence a client bears. A large message on a slow link looks like silence, and would never pass. */
export class Patience {
  beats = SILENT_BEATS;

  grow(): void {
    this.beats *= 2;
  }

  reset(): void {
    this.beats = SILENT_BEATS;
  }
}

export type Outcome = { result: unknown } | { error: Error };

export interface Recipient {
  notified(notification: ServerNotification): void;
  asked(request: ServerRequest): void;
}

interface Envelope {
  id?: RequestId | null;
  method?: string;
  result?: unknown;
  error?: { code: number; message: string; data?: unknown };
}

export class Connection {
  /** Gives the cause, once the link is closed. */
  readonly ended: Promise<Error>;
  readonly #link: Link;
  readonly #recipient: Recipient;
  readonly #awaited = new Map<RequestId, (outcome: Outcome) => void>();
  readonly #heartbeat: ReturnType<typeof setInterval> | undefined;
  readonly #loss = new AbortController();
  #silentBeats = 0;
  #hasHeard = false;
  #nextId = 1;

  constructor(
    transport: Transport,
    recipient: Recipient,
    private readonly patience: Patience,
  ) {
    this.#recipient = recipient;
    this.#link = transport.open({ receive: (text) => this.#receive(text), lose: (cause) => this.close(cause) });
    if (transport.heartbeatMs) this.#heartbeat = setInterval(() => this.#beat(), transport.heartbeatMs);
    const lost = new Promise((resolve) => this.lost.addEventListener("abort", resolve));
    this.ended = lost.then(() => this.#link.close()).then(() => this.lost.reason as Error);
  }

  /** Aborts, with the cause, as soon as the connection is lost. */
  get lost(): AbortSignal {
    return this.#loss.signal;
  }

  /** Takes a callback, since an answer must be dealt with before the notifications that follow it in one chunk. */
  call({ method, params }: Call, settle: (outcome: Outcome) => void): void {
    if (this.lost.aborted) return settle({ error: this.lost.reason as Error });
    const id = this.#nextId++;
    this.send({ id, method, params });
    this.#awaited.set(id, settle);
  }

  request(call: Call): Promise<unknown> {
    return new Promise((resolve, reject) =>
      this.call(call, (outcome) => ("error" in outcome ? reject(outcome.error) : resolve(outcome.result))),
    );
  }

  send(message: object): void {
    if (!this.lost.aborted) this.#link.send(JSON.stringify(message));
  }

  close(cause: Error): void {
    if (this.lost.aborted) return;
    clearInterval(this.#heartbeat);
    this.#loss.abort(cause);
    this.#awaited.forEach((settle) => settle({ error: cause }));
    this.#awaited.clear();
  }

  #receive(text: string): void {
    if (this.lost.aborted) return;
    this.#silentBeats = 0;
    this.#hasHeard = true;
    const message = parse(text);
    if (!message) return this.close(new ConnectionError("the server sent a message that is cut off, or is not JSON"));
    const { id, method, result, error } = message;
    if (method !== undefined) {
      if (id === undefined) this.#recipient.notified(message as ServerNotification);
      else this.#recipient.asked(message as ServerRequest);
    } else if (id !== undefined && id !== null) {
      const settle = this.#awaited.get(id);
      this.#awaited.delete(id);
      settle?.(error ? { error: new RpcError(error.code, error.message, error.data) } : { result });
    }
  }

  /** A browser sees no pings, and would take a link that died while the laptop slept for a quiet one. */
  #beat(): void {
    if (this.#silentBeats >= (this.#hasHeard ? this.patience.beats : SILENT_BEATS)) {
      if (this.#hasHeard) this.patience.grow();
      return this.close(new ConnectionError("the server has stopped answering"));
    }
    if (this.#silentBeats++ !== 1) return;
    this.call({ method: "thread/loaded/list", params: { limit: 1 } }, (outcome) => {
      if ("result" in outcome && this.#awaited.size === 0) this.patience.reset();
    });
  }
}

function parse(text: string): Envelope | null {
  try {
    return JSON.parse(text) as Envelope | null;
  } catch {
    return null;
  }
}
