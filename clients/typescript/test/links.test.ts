// Links that are slow or that keep breaking, against stand-ins for the server.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { test, type TestContext } from "node:test";

import { connect, ConnectionError, Rookery, type Transport } from "../src/node.js";

interface Sent {
  id?: number;
  method: string;
}

/** Answers the handshake at once, and leaves the rest to `serve`. */
function standIn(serve: (method: string, answer: () => void, lose: () => void) => void): Transport {
  return {
    open: (peer) => ({
      send(text) {
        const { id, method } = JSON.parse(text) as Sent;
        const answer = () => peer.receive(JSON.stringify({ id, result: {} }));
        if (method === "initialize") queueMicrotask(answer);
        else queueMicrotask(() => serve(method, answer, () => peer.lose(new ConnectionError("it broke"))));
      },
      close() {},
    }),
  };
}

/** Gives a function that lets this many seconds pass on a clock of the test's own. */
function clock(context: TestContext): (seconds: number) => Promise<void> {
  context.mock.timers.enable({ apis: ["setTimeout", "setInterval"] });
  return async (seconds) => {
    for (let tenth = 0; tenth < seconds * 10; tenth++) {
      await new Promise(setImmediate);
      context.mock.timers.tick(100);
    }
  };
}

test("an answer that takes longer than three heartbeats gets through in the end", async (context) => {
  const pass = clock(context);
  let asked = 0;
  // The probe waits behind the answer.
  const slow = standIn((method, answer) => method === "thread/list" && ++asked && setTimeout(answer, 10_000));
  const client = await Rookery.open({ ...slow, heartbeatMs: 1000 });
  const listed = client.request("thread/list", {});
  await pass(30);
  await client.close();
  assert.deepEqual(await listed, {});
  assert.ok(asked > 1);
});

test("a request that breaks each connection fails, and the client lives on", async (context) => {
  const pass = clock(context);
  const fragile = standIn((method, answer, lose) => (method === "thread/list" ? lose() : answer()));
  const client = await Rookery.open(fragile);
  const refused = assert.rejects(client.request("thread/list", {}), /outcome of thread\/list is unknown: it broke/);
  await pass(30);
  const next = client.request("model/list", {});
  await pass(1);
  await client.close();
  await Promise.all([refused, next]);
});

test("a server that dies after each handshake is tried ever later", async (context) => {
  const pass = clock(context);
  let starts = 0;
  const client = await Rookery.open(standIn((_method, _answer, lose) => ++starts && setTimeout(lose, 100)));
  await pass(20);
  await client.close();
  assert.ok(starts > 5 && starts < 15, `${starts} starts`);
});

test("a token that expires while a stream is open is asked for again", async (context) => {
  let good = "first";
  const streams: ServerResponse[] = [];
  const server = createServer((request, response) => {
    if (request.headers.authorization !== `Bearer ${good}`) return void response.writeHead(401).end();
    if (request.method === "GET") {
      streams.push(response);
      return void response.write('event: open\ndata: {"messages": "/messages"}\n\n');
    }
    void json(request).then((sent) => {
      streams[0]?.write(`data: ${JSON.stringify({ id: (sent as Sent).id, result: {} })}\n\n`);
      response.writeHead(202).end();
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  context.after(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const client = await connect({ url, token: () => good });
  context.after(() => client.close());
  good = "second";
  assert.deepEqual([await client.request("thread/list", {}), streams.length], [{}, 1]);
});
