import { asError, ConnectionError } from "../errors.js";
import { type Link, type Peer, resolveToken, type Token } from "./transport.js";

/** What a browser's WebSocket and that of `ws` have in common. */
export interface Socket {
  send(message: string): void;
  close(): void;
  addEventListener(type: "open", listener: () => void): void;
  addEventListener(type: "message", listener: (event: { data: unknown }) => void): void;
  addEventListener(type: "close", listener: (event: { code: number }) => void): void;
  addEventListener(type: "error", listener: (event: object) => void): void;
}

export type Dial = (url: URL, token: string, peer: Peer) => Socket;

/** A browser cannot set a WebSocket's headers, so the token poses as a subprotocol. */
export const dialFromBrowser: Dial = (url, token) => new WebSocket(url, ["rookery", `bearer.${token}`]);

export function openWebSocket(url: URL, token: Token, dial: Dial, peer: Peer): Link {
  let socket: Socket | undefined;
  let unsent: string[] | undefined = [];
  let isClosed = false;
  const lose = (reason: string) => peer.lose(new ConnectionError(`the WebSocket to ${url.host} ${reason}`));

  async function start() {
    const bearer = await resolveToken(token);
    if (isClosed) return;
    socket = dial(url, bearer, peer);
    socket.addEventListener("open", () => {
      unsent?.forEach((message) => socket?.send(message));
      unsent = undefined;
    });
    socket.addEventListener("message", ({ data }) => peer.receive(String(data)));
    socket.addEventListener("close", ({ code }) => lose(`closed with code ${code}`));
    // A browser keeps the cause to itself.
    socket.addEventListener("error", (event) =>
      lose(`failed: ${"message" in event ? String(event.message) : "the server is down, or refuses the token"}`),
    );
  }

  start().catch((thrown) => peer.lose(asError(thrown)));
  return {
    send: (message) => void (unsent ? unsent.push(message) : socket?.send(message)),
    close() {
      isClosed = true;
      socket?.close();
    },
  };
}
