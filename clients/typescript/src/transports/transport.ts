/** A way to reach a server. It is opened again for each connection. */
export interface Transport {
  /** Returns at once. Messages that are sent before the link is up wait for it, in order. */
  open(peer: Peer): Link;
  /** After this much silence the server is asked for a sign of life, and after three times as much it is given up. */
  heartbeatMs?: number;
}

/** A link calls these later, never from within `open` or `send`. */
export interface Peer {
  receive(message: string): void;
  lose(cause: Error): void;
}

export interface Link {
  send(message: string): void;
  close(): Promise<void> | void;
}

/** A function is asked before each connection, which suits tokens that expire. */
export type Token = string | (() => string | Promise<string>);

export async function resolveToken(token: Token): Promise<string> {
  return (typeof token === "string" ? token : await token()).trim();
}
