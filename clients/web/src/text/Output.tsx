// What a command printed, with its colours and without its other escape sequences.

import Anser from "anser";
import ansiRegex from "ansi-regex";
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";

const TAIL_CHARS = 20_000;

export function Output({ text }: { text: string }): VNode {
  const [isWhole, setWhole] = useState(false);
  const shown = isWhole ? text : text.slice(-TAIL_CHARS);
  const spans = useMemo(() => Anser.ansiToJson(readable(shown), { use_classes: true, remove_empty: true }), [shown]);
  return (
    <div class="output" tabIndex={0}>
      <pre>
        {shown !== text && (
          <button class="more" onClick={() => setWhole(true)}>
            Show the start
          </button>
        )}
        {spans.map(({ fg, content }) => (fg ? <span class={fg}>{content}</span> : content))}
      </pre>
    </div>
  );
}

/** Keeps the sequences that set colours, and of a line that was drawn again and again its last state. */
function readable(text: string): string {
  const coloured = text.replace(ansiRegex(), (sequence) => (/^.\[[\d;]*m$/.test(sequence) ? sequence : ""));
  return coloured
    .trimEnd()
    .split("\n")
    .map((line) => line.split("\r").findLast(Boolean))
    .join("\n");
}
