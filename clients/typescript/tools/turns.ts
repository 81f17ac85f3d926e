// The SDK's side of the wide benchmark. Each line of stdin is the input of a turn in a new thread, and is answered by
// a line with the streamed text.

import { createInterface } from "node:readline";
import { type protocol, spawn } from "../src/node.js";

const rookery = await spawn({ command: process.argv[2] });
for await (const line of createInterface({ input: process.stdin })) {
  const thread = await rookery.startThread();
  let text = "";
  for await (const { method, params } of thread.turn(JSON.parse(line) as protocol.UserInput[])) {
    if (method === "item/agentMessage/delta") text += params.delta;
  }
  console.log(JSON.stringify({ text }));
}
await rookery.close();
