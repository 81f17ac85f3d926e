// The entry for Node, and for Electron's main process.

import WebSocket from "ws";

import { Rookery } from "./client.js";
import { refusal } from "./errors.js";
import type { ClientOptions } from "./session.js";
import { network, type NetworkOptions } from "./transports/network.js";
import { stdio, type StdioOptions } from "./transports/stdio.js";
import type { Dial } from "./transports/websocket.js";

export * from "./browser.js";
export { stdio, type StdioOptions };

/** A server that does not come back after this many starts will not. */
const MAX_RESTARTS = 10;

/** Starts `rookery app-server`, and starts it again if it dies. */
export function spawn(options: StdioOptions & ClientOptions = {}): Promise<Rookery> {
  return Rookery.open(stdio(options), { ...options, maxAttempts: options.maxAttempts ?? MAX_RESTARTS });
}

/** Connects to `rookery serve`, and again whenever the connection is lost. */
export async function connect(options: NetworkOptions & ClientOptions): Promise<Rookery> {
  return Rookery.open(network(options, dial), options);
}

/** Node 20 has no WebSocket of its own. */
const dial: Dial = (url, token, peer) =>
  // A thread's whole history comes in one frame.
  new WebSocket(url, { headers: { authorization: `Bearer ${token}` }, maxPayload: 0 }).on(
    "unexpected-response",
    (_, { statusCode = 0, statusMessage }) => peer.lose(refusal(url, statusCode, statusMessage ?? "")),
  );
