// A stream of server-sent events is the connection, and messages are posted to the path that its first event names.

import { createParser } from "eventsource-parser";

import { asError, ConnectionError, refusal } from "../errors.js";
import { type Link, type Peer, resolveToken, type Token } from "./transport.js";

export function openHttp(url: URL, token: Token, peer: Peer): Link {
  const closing = new AbortController();
  // Node's fetch leaves a listener on each signal that it is given, so no two posts share one.
  let posting = new AbortController();
  let bearer = resolveToken(token);
  let announce: (path: string) => void;
  const inlet = new Promise<string>((resolve) => (announce = resolve));
  let posted = Promise.resolve();

  async function call(path: string, init: RequestInit): Promise<Response> {
    // A proxy may serve it below a path.
    const target = new URL(url.pathname.replace(/\/$/, "") + path, url);
    const attempt = async () => fetch(target, { ...init, headers: { authorization: `Bearer ${await bearer}` } });
    let response = await attempt();
    // Each message shows the token again, and it may have expired since the stream opened.
    if (response.status === 401 && init.method === "POST") {
      bearer = resolveToken(token);
      response = await attempt();
    }
    if (response.ok) return response;
    throw refusal(url, response.status, (await response.text()).trim());
  }

  async function listen(): Promise<never> {
    const parser = createParser({
      onEvent({ event, data }) {
        if (event === "open") announce((JSON.parse(data) as { messages: string }).messages);
        else peer.receive(data);
      },
    });
    const { body } = await call("/events", { cache: "no-store", signal: closing.signal });
    await body?.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write: (text) => parser.feed(text) }));
    throw new ConnectionError(`${url.host} ended the stream`);
  }

  async function post(body: string): Promise<void> {
    const path = await inlet;
    closing.signal.throwIfAborted();
    posting = new AbortController();
    await call(path, { method: "POST", body, signal: posting.signal });
  }

  function lose(thrown: unknown) {
    if (thrown instanceof ConnectionError) return peer.lose(thrown);
    const error = asError(thrown);
    const { message } = asError(error.cause ?? error);
    peer.lose(new ConnectionError(`the connection to ${url.host} failed: ${message}`, { cause: error }));
  }

  listen().catch(lose);
  return {
    send(body) {
      // One at a time, since the order of a thread's requests matters.
      posted = posted.then(() => post(body)).catch(lose);
    },
    close() {
      closing.abort();
      posting.abort();
    },
  };
}
