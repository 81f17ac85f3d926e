// The server's requests, and the app's callbacks that answer them.

import type { Connection } from "./connection.js";
import { asError, INVALID } from "./errors.js";
import type * as protocol from "./generated/index.js";

/** `signal` aborts when no answer is wanted any more: another client gave one, the turn ended or the link broke. */
export type Callback<Question, Answer> = (question: Question, signal: AbortSignal) => Answer | Promise<Answer>;

export type Approval =
  ({ type: "command" } & protocol.CommandApprovalParams) | ({ type: "fileChange" } & protocol.FileChangeApprovalParams);

type Requests = protocol.ServerRequestMap;
export type RequestHandlers = { [M in keyof Requests]?: Callback<Requests[M]["params"], Requests[M]["result"]> };

/** A callback that throws refuses the request. */
export interface Callbacks {
  /** May this command run, or this patch apply? */
  onApproval?: Callback<Approval, protocol.ApprovalDecision>;
  /** The agent asks the user. Give the answers by each question's id. */
  onQuestion?: Callback<protocol.UserInputParams, Record<string, string | string[]>>;
  /** The agent calls one of the thread's `dynamicTools`. */
  onToolCall?: Callback<protocol.DynamicToolCallParams, string | protocol.DynamicToolCallResponse>;
  /** Any request of the server's, as it is on the wire. These come before the callbacks above. */
  onRequest?: RequestHandlers;
}

export class Asking {
  readonly #handlers: RequestHandlers;
  readonly #open = new Map<protocol.RequestId, AbortController>();

  constructor(
    callbacks: Callbacks,
    private readonly mayOwn: (threadId: string) => boolean,
  ) {
    this.#handlers = { ...handlersFor(callbacks), ...callbacks.onRequest };
  }

  async answer({ id, method, params }: protocol.ServerRequest, connection: Connection): Promise<void> {
    // Each resume asks again.
    if (this.#open.has(id)) return;
    const handler = this.#handlers[method] as Callback<unknown, unknown> | undefined;
    // The first answer counts, so an onlooker's refusal would overrule the user of another app.
    if (!handler && method !== "item/tool/call" && "threadId" in params && !this.mayOwn(params.threadId)) return;
    const wanted = new AbortController();
    this.#open.set(id, wanted);
    try {
      if (!handler) throw new Error(`this client has no callback for ${method}`);
      const result = await handler(params, wanted.signal);
      if (!wanted.signal.aborted) connection.send({ id, result: result ?? null });
    } catch (thrown) {
      if (!wanted.signal.aborted) connection.send({ id, error: { code: INVALID, message: asError(thrown).message } });
    }
    if (!wanted.signal.aborted) this.#open.delete(id);
  }

  withdraw(id: protocol.RequestId): void {
    this.#open.get(id)?.abort();
    this.#open.delete(id);
  }

  withdrawAll(): void {
    [...this.#open.keys()].forEach((id) => this.withdraw(id));
  }
}

function handlersFor({ onApproval, onQuestion, onToolCall }: Callbacks): RequestHandlers {
  return {
    "item/commandExecution/requestApproval":
      onApproval &&
      (async (params, signal) => ({ decision: await onApproval({ type: "command", ...params }, signal) })),
    "item/fileChange/requestApproval":
      onApproval &&
      (async (params, signal) => ({ decision: await onApproval({ type: "fileChange", ...params }, signal) })),
    "item/tool/requestUserInput":
      onQuestion &&
      (async (params, signal) => {
        const given = Object.entries(await onQuestion(params, signal));
        return { answers: Object.fromEntries(given.map(([id, answers]) => [id, { answers: [answers].flat() }])) };
      }),
    "item/tool/call":
      onToolCall &&
      (async (params, signal) => {
        try {
          const given = await onToolCall(params, signal);
          return typeof given === "string"
            ? { success: true, contentItems: [{ type: "inputText", text: given }] }
            : given;
        } catch (thrown) {
          return { success: false, errorMessage: asError(thrown).message };
        }
      }),
  };
}
