import type { Turn } from "./generated/index.js";

export const INVALID = -32600;
export const OVERLOADED = -32001;

/** The server refused a request. */
export class RpcError extends Error {
  override name = "RpcError";

  constructor(
    readonly code: number,
    message: string,
    readonly data?: unknown,
  ) {
    super(message);
  }
}

/** There is no connection. A request that fails with this may or may not have taken effect. */
export class ConnectionError extends Error {
  override name = "ConnectionError";
}

/** The server will not let this client in, so trying again is of no use. */
export class AccessError extends ConnectionError {
  override name = "AccessError";
}

export class TurnFailedError extends Error {
  override name = "TurnFailedError";

  constructor(readonly turn: Turn) {
    super(turn.error?.message ?? "the turn failed");
  }
}

export function asError(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : new Error(String(thrown));
}

/** For an HTTP status that is no success. */
export function refusal(url: URL, status: number, reason: string): ConnectionError {
  const Failure = status === 401 || status === 403 ? AccessError : ConnectionError;
  return new Failure(`${url.host} answered ${status}: ${reason}`);
}
