// Syntax colours, as elements and never as markup.

import bash from "highlight.js/lib/languages/bash";
import c from "highlight.js/lib/languages/c";
import cpp from "highlight.js/lib/languages/cpp";
import diff from "highlight.js/lib/languages/diff";
import go from "highlight.js/lib/languages/go";
import ini from "highlight.js/lib/languages/ini";
import java from "highlight.js/lib/languages/java";
import json from "highlight.js/lib/languages/json";
import python from "highlight.js/lib/languages/python";
import ruby from "highlight.js/lib/languages/ruby";
import rust from "highlight.js/lib/languages/rust";
import typescript from "highlight.js/lib/languages/typescript";
import xml from "highlight.js/lib/languages/xml";
import yaml from "highlight.js/lib/languages/yaml";
import { createLowlight } from "lowlight";
import type { ComponentChildren } from "preact";

/** Longer code stays plain, since a grammar's time can grow faster than its input. */
const MAX_CHARS = 10_000;

const lowlight = createLowlight({ bash, c, cpp, diff, go, ini, java, json, python, ruby, rust, typescript, xml, yaml });
lowlight.registerAlias({ typescript: ["javascript", "js", "jsx", "mjs", "cjs"], bash: ["shell"] });

type Node = ReturnType<typeof lowlight.highlight>["children"][number];

/** `language` is a name or a file's extension. */
export function highlight(code: string, language = ""): ComponentChildren {
  if (code.length > MAX_CHARS || !lowlight.registered(language)) return code;
  return lowlight.highlight(language, code).children.map(element);
}

function element(node: Node): ComponentChildren {
  if (node.type !== "element") return node.type === "text" ? node.value : null;
  return <span class={(node.properties.className as string[]).join(" ")}>{node.children.map(element)}</span>;
}
