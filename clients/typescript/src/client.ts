import type { ThreadResumeParams, ThreadStartParams } from "./generated/index.js";
import { Listeners, type Unsubscribe } from "./listeners.js";
import type { Abortable, Call, EventMethod, EventParams, Method, Params, Result, RookeryEvent } from "./messages.js";
import { threadOf } from "./messages.js";
import { type ClientOptions, type ConnectionState, Session } from "./session.js";
import { Thread } from "./thread.js";
import type { Transport } from "./transports/transport.js";

const ALL = "*";

/** A client that outlives its connections. `spawn` and `connect` make one. */
export class Rookery {
  readonly #session: Session;
  readonly #events = new Listeners<RookeryEvent>();
  readonly #states = new Listeners<ConnectionState>();

  private constructor(transport: Transport, options: ClientOptions) {
    this.#session = new Session(transport, options, {
      state: (state) => this.#states.tell(ALL, state),
      event: (event) => {
        for (const topic of [ALL, event.method, threadOf(event)]) if (topic) this.#events.tell(topic, event);
      },
    });
  }

  /** For a transport of your own, such as Electron's IPC. It fails if the first connection does. */
  static async open(transport: Transport, options: ClientOptions = {}): Promise<Rookery> {
    const client = new Rookery(transport, options);
    await new Promise<void>((resolve, reject) => {
      const forget = client.onState((state) => {
        forget();
        if (state.status === "closed" && state.error) reject(state.error);
        else resolve();
      });
    });
    return client;
  }

  get state(): ConnectionState {
    return this.#session.state;
  }

  onState(listener: (state: ConnectionState) => void): Unsubscribe {
    return this.#states.add(ALL, listener);
  }

  /** Hears the events of one method. */
  on<M extends EventMethod>(method: M, listener: (params: EventParams<M>) => void): Unsubscribe {
    return this.#events.add(method, (event) => listener(event.params as EventParams<M>));
  }

  /** Hears every event, or those about one thread. */
  onEvent(listener: (event: RookeryEvent) => void, threadId: string = ALL): Unsubscribe {
    return this.#events.add(threadId, listener);
  }

  /** Any method. It waits while there is no connection. `signal` ends the wait, and undoes nothing. */
  request<M extends Method>(method: M, params: Params<M>, { signal }: Abortable = {}): Promise<Result<M>> {
    return this.#session.request({ method, params } as Call, signal) as Promise<Result<M>>;
  }

  async startThread({ signal, ...params }: ThreadStartParams & Abortable = {}): Promise<Thread> {
    return new Thread(this, await this.request("thread/start", params, { signal }));
  }

  /** Follows a stored thread, and continues its parked turn unless `continueTurn` is false. */
  async resumeThread(
    threadId: string,
    { signal, ...params }: Omit<ThreadResumeParams, "threadId"> & Abortable = {},
  ): Promise<Thread> {
    return new Thread(this, await this.request("thread/resume", { ...params, threadId }, { signal }));
  }

  /** Running turns are parked if the server was spawned, and go on if it is `rookery serve`. */
  close(): Promise<void> {
    this.#session.close();
    return this.#session.ended;
  }
}
