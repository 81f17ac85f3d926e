import assert from "node:assert/strict";
import { test } from "node:test";

import { breaks } from "../tools/breaks.js";
import type { Keywords, Schema } from "../tools/shapes.js";
import { SCHEMA } from "./world.js";

type Edit = (type: Required<Keywords>) => unknown;

function afterEditing(name: string, edit: Edit): string[] {
  const next = structuredClone(SCHEMA);
  edit(next.definitions?.[name] as Required<Keywords>);
  return breaks(SCHEMA, next);
}

function set(field: string, schema: Schema): Edit {
  return (type) => (type.properties[field] = schema);
}

function remove(field: string): Edit {
  return (type) => delete type.properties[field];
}

const BREAKING: Array<[string, Edit, string]> = [
  ["ClientRequestMap", remove("turn/steer"), "turn/steer is removed"],
  ["ServerRequestMap", remove("item/tool/call"), "item/tool/call is removed"],
  ["ServerNotificationMap", remove("warning"), "warning is removed"],
  ["TurnStartParams", remove("model"), "turn/start params.model is removed"],
  ["TurnStartParams", (type) => type.required.push("model"), "turn/start params.model is now required"],
  ["TurnStartParams", (type) => [set("x", true)(type), type.required.push("x")], "turn/start params.x is now required"],
  ["TurnStartParams", set("model", { type: "string" }), "turn/start params.model no longer accepts null"],
  [
    "TurnStartParams",
    set("model", { type: ["string", "null"], format: "uri" }),
    "turn/start params.model has another format",
  ],
  ["UserInput", (type) => type.oneOf.shift(), 'turn/start params.input[] no longer accepts {type: "text"}'],
  [
    "ThreadResumeParams",
    set("afterSeq", { type: ["integer", "null"], format: "uint8" }),
    "thread/resume params.afterSeq has another maximum",
  ],
  [
    "ElicitationAction",
    (type) => type.enum.shift(),
    'mcpServer/elicitation/request result.action no longer accepts "accept"',
  ],
  ["Thread", remove("preview"), "thread/list result.data[].preview is removed"],
  ["Thread", (type) => (type.required = []), "thread/read result.thread.id may now be absent"],
  ["DeltaNotification", set("delta", { type: "integer" }), "item/plan/delta params.delta may now be integer"],
  ["DynamicToolCallParams", set("tool", { type: ["string", "null"] }), "item/tool/call params.tool may now be null"],
  ["TurnStatus", (type) => type.enum.push("paused"), 'turn/completed params.turn.status may now be "paused"'],
];

for (const [name, edit, expected] of BREAKING) {
  test(`it is a break that ${expected}`, () => {
    const found = afterEditing(name, edit);
    assert(found.includes(expected), found.join("\n"));
  });
}

const HARMLESS: Array<[string, string, Edit]> = [
  ["a new method", "ClientRequestMap", set("new/method", { properties: { params: true, result: true } })],
  ["a new optional parameter", "TurnStartParams", set("x", { type: "string" })],
  ["a parameter that becomes optional", "TurnStartParams", (type) => (type.required = [])],
  ["a wider input", "TurnStartParams", set("model", { anyOf: [{ type: "string" }, { type: ["integer", "null"] }] })],
  ["a new field of a result", "Thread", (type) => [set("x", true)(type), type.required.push("x")]],
  ["a narrower output", "Thread", set("name", { type: "string" })],
];

for (const [change, name, edit] of HARMLESS) {
  test(`${change} is no break`, () => assert.deepEqual(afterEditing(name, edit), []));
}

test("a type's name is not on the wire", () => {
  const renamed = JSON.stringify(SCHEMA).replaceAll(/(["/])Turn"/g, '$1Exchange"');
  assert.deepEqual(breaks(SCHEMA, JSON.parse(renamed) as Keywords), []);
});
