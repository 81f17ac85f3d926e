// One client's life across connections: it connects again, catches up, and sends what waited.

import { Asking, type Callbacks } from "./asking.js";
import { Connection, type Outcome, Patience, type Recipient } from "./connection.js";
import { AccessError, asError, ConnectionError, OVERLOADED, RpcError } from "./errors.js";
import { Following } from "./following.js";
import type { ClientInfo, InitializeResponse, ServerNotification } from "./generated/index.js";
import { onAbort } from "./listeners.js";
import type { Abortable, Answered, Call, RookeryEvent } from "./messages.js";
import { backoffMs, repeatable } from "./repeating.js";
import type { Transport } from "./transports/transport.js";

const MAX_UNANSWERED = 65_536;
/** A request may be what breaks the connection, as when it is too large for the server or a proxy. */
const MAX_SENDINGS = 8;
/** A connection that is lost sooner does not shorten the wait for the next. */
const STEADY_MS = 5000;

export type ConnectionState =
  | { status: "connecting" }
  | { status: "connected"; server: InitializeResponse }
  | { status: "reconnecting"; attempt: number; error: Error }
  /** It has an `error` unless the app closed it. */
  | { status: "closed"; error?: Error };

/** Catching up rests on these. */
type Essential = `${"item" | "turn"}/${"started" | "completed"}` | "serverRequest/resolved";

/** `signal` closes the client. */
export interface ClientOptions extends Callbacks, Abortable {
  clientInfo?: ClientInfo;
  /** Notifications that the server is not to send. */
  optOut?: Array<Exclude<ServerNotification["method"], Essential>>;
  /** How many attempts to reconnect may fail in a row. With 0, the first loss closes the client. */
  maxAttempts?: number;
}

export interface Observer {
  event(event: RookeryEvent): void;
  state(state: ConnectionState): void;
}

interface Pending {
  call: Call;
  isRepeatable: boolean;
  /** The connection that owes its answer. */
  sentOn?: Connection;
  overloads: number;
  losses: number;
  settle(outcome: Outcome): void;
}

export class Session {
  state: ConnectionState = { status: "connecting" };
  /** Resolves when the session is closed, and its link too. */
  readonly ended: Promise<void>;
  readonly #following: Following;
  readonly #asking: Asking;
  /** In the order that they were made. */
  readonly #pending = new Set<Pending>();
  readonly #closing = new AbortController();
  readonly #patience = new Patience();
  #connection: Connection | undefined;

  constructor(
    private readonly transport: Transport,
    private readonly options: ClientOptions,
    private readonly observer: Observer,
  ) {
    const unwanted = new Set<string>(options.optOut);
    this.#following = new Following((event) => unwanted.has(event.method) || observer.event(event));
    this.#asking = new Asking(options, (threadId) => this.#following.mayOwn(threadId));
    this.ended = Promise.resolve()
      .then(() => this.#run())
      .catch((thrown) => this.close(asError(thrown)));
  }

  request(asGiven: Call, signal?: AbortSignal): Promise<unknown> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      this.#closing.signal.throwIfAborted();
      if (this.#pending.size >= MAX_UNANSWERED) throw new RangeError(`${MAX_UNANSWERED} requests wait for an answer`);
      const keyed = repeatable(asGiven);
      const pending: Pending = {
        call: keyed ?? asGiven,
        isRepeatable: keyed !== undefined,
        overloads: 0,
        losses: 0,
        settle: (outcome) => {
          this.#pending.delete(pending);
          forget();
          if ("error" in outcome) reject(outcome.error);
          else resolve(outcome.result);
        },
      };
      const forget = onAbort(signal, () => pending.settle({ error: signal?.reason as Error }));
      this.#pending.add(pending);
      this.#send(pending);
    });
  }

  close(error?: Error): void {
    if (this.#closing.signal.aborted) return;
    const cause = error ?? new ConnectionError("the client is closed");
    this.#closing.abort(cause);
    this.#pending.forEach((pending) => pending.settle({ error: cause }));
    this.#connection?.close(cause);
    this.#enter({ status: "closed", error });
  }

  async #run(): Promise<void> {
    const { signal, maxAttempts = Infinity } = this.options;
    const closing = this.#closing.signal;
    const forget = onAbort(signal, () => this.close(asError(signal?.reason)));
    onAbort(closing, forget);
    for (let attempt = 1, setbacks = 1; !closing.aborted; attempt++, setbacks++) {
      const connection = this.#connect();
      await this.#establish(connection).catch((thrown) => connection.close(asError(thrown)));
      const since = Date.now();
      if (this.state.status === "connected") attempt = 1;
      const error = await connection.ended;
      if (Date.now() - since > STEADY_MS) setbacks = 1;
      // A server that was never reached is most likely a mistake of the app's.
      const isHopeless = this.state.status === "connecting" || error instanceof AccessError || attempt > maxAttempts;
      if (isHopeless || closing.aborted) return this.close(error);
      this.#enter({ status: "reconnecting", attempt, error });
      await pause(backoffMs(setbacks), closing);
    }
  }

  #connect(): Connection {
    const recipient: Recipient = {
      asked: (request) => void this.#asking.answer(request, connection),
      notified: (notification) => {
        if (notification.method === "serverRequest/resolved") this.#asking.withdraw(notification.params.requestId);
        this.#following.notified(notification);
      },
    };
    const connection: Connection = new Connection(this.transport, recipient, this.#patience);
    onAbort(connection.lost, () => this.#asking.withdrawAll());
    return (this.#connection = connection);
  }

  async #establish(connection: Connection): Promise<void> {
    const { clientInfo = { name: "rookery_sdk", version: "0.1.0" }, optOut } = this.options;
    const params = { clientInfo, capabilities: { rookery: true, optOutNotificationMethods: optOut } };
    const server = (await connection.request({ method: "initialize", params })) as InitializeResponse;
    connection.send({ method: "initialized" });
    await this.#following.catchUp(connection);
    connection.lost.throwIfAborted();
    // What waited goes before anything that a listener asks for.
    this.state = { status: "connected", server };
    this.#pending.forEach((pending) => this.#send(pending));
    this.observer.state(this.state);
  }

  #send(pending: Pending): void {
    const connection = this.#connection;
    const isDue = this.#pending.has(pending) && pending.sentOn !== connection;
    if (!isDue || this.state.status !== "connected" || !connection || connection.lost.aborted) return;
    pending.sentOn = connection;
    try {
      connection.call(pending.call, (outcome) => this.#conclude(pending, outcome));
    } catch (thrown) {
      pending.settle({ error: asError(thrown) });
    }
  }

  #conclude(pending: Pending, outcome: Outcome): void {
    if ("result" in outcome) {
      this.#following.answered({ ...pending.call, result: outcome.result } as Answered);
      pending.settle(outcome);
    } else if (!(outcome.error instanceof RpcError)) {
      if (pending.isRepeatable && ++pending.losses < MAX_SENDINGS) return;
      const message = `the outcome of ${pending.call.method} is unknown: ${outcome.error.message}`;
      pending.settle({ error: new ConnectionError(message, { cause: outcome.error }) });
    } else if (outcome.error.code === OVERLOADED) {
      pending.sentOn = undefined;
      setTimeout(() => this.#send(pending), backoffMs(++pending.overloads));
    } else {
      pending.settle(outcome);
    }
  }

  #enter(state: ConnectionState): void {
    this.state = state;
    this.observer.state(state);
  }
}

function pause(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(() => {
      forget();
      resolve();
    }, ms);
    const forget = onAbort(signal, () => {
      clearTimeout(timer);
      resolve();
    });
  });
}
