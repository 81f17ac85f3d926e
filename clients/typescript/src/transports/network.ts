import { openHttp } from "./http.js";
import type { Token, Transport } from "./transport.js";
import { type Dial, openWebSocket } from "./websocket.js";

export interface NetworkOptions {
  /** `ws:` or `wss:` for a WebSocket, `http:` or `https:` for server-sent events. */
  url: string | URL;
  token: Token;
  /** 15 seconds by default. A server that is silent for three of these is taken for dead. */
  heartbeatMs?: number;
}

export function network({ url: address, token, heartbeatMs = 15_000 }: NetworkOptions, dial: Dial): Transport {
  const url = new URL(address);
  if (/^wss?:$/.test(url.protocol)) return { heartbeatMs, open: (peer) => openWebSocket(url, token, dial, peer) };
  if (/^https?:$/.test(url.protocol)) return { heartbeatMs, open: (peer) => openHttp(url, token, peer) };
  throw new TypeError(`the URL must start with ws://, wss://, http:// or https://, not ${url.protocol}`);
}
