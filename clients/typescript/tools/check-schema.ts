// check-schema OLD NEW: fails if the new schema would break a client that was built on the old one.

import { readFileSync } from "node:fs";

import { breaks } from "./breaks.js";
import type { Keywords } from "./shapes.js";

const [old, next] = process.argv.slice(2).map((path) => JSON.parse(readFileSync(path, "utf8")) as Keywords);
if (!old || !next) throw new Error("usage: check-schema OLD NEW");
const found = breaks(old, next);
if (found.length > 0) {
  console.error(["These changes would break older clients:", ...found].join("\n  "));
  process.exitCode = 1;
}
