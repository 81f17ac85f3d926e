// The entry for browsers. Nothing that it reaches may use Node.

import { Rookery } from "./client.js";
import type { ClientOptions } from "./session.js";
import { network, type NetworkOptions } from "./transports/network.js";
import { dialFromBrowser } from "./transports/websocket.js";

export type { Approval, Callback, Callbacks, RequestHandlers } from "./asking.js";
export type { Comparison } from "./comparison.js";
export { AccessError, ConnectionError, RpcError, TurnFailedError } from "./errors.js";
export type * as protocol from "./generated/index.js";
export type { Unsubscribe } from "./listeners.js";
export type { EventMethod, EventParams, Input, Method, Params, Result, RookeryEvent, SdkEvent } from "./messages.js";
export { threadOf } from "./messages.js";
export type { ClientOptions, ConnectionState } from "./session.js";
export type { CompareOptions, ForkOptions, Thread, TurnOptions, VariantOptions } from "./thread.js";
export type { Link, Peer, Token, Transport } from "./transports/transport.js";
export type { Turn, TurnResult } from "./turn.js";
export { type NetworkOptions, Rookery };

/** Connects to `rookery serve`, and again whenever the connection is lost. */
export async function connect(options: NetworkOptions & ClientOptions): Promise<Rookery> {
  return Rookery.open(network(options, dialFromBrowser), options);
}
