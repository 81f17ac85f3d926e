// The tree of forks and sub-agents that a thread is part of.

import type { VNode } from "preact";
import type { protocol } from "rookery-sdk";

import { Dot } from "../parts/controls";
import { useLoaded } from "../parts/loading";
import { entries, standingOf, titleOf } from "../state/board";
import { familyOf, readKin } from "../state/family";

const [ROW, INDENT, DOT] = [30, 16, 12];
const MAX_DEPTH = 8;
const MAX_SHOWN = 300;
/** The timeline comes first. */
const DELAY_MS = 300;

export function Family({ thread }: { thread: protocol.Thread }): VNode | null {
  const stored = useLoaded(() => readKin(thread), [thread.id], DELAY_MS).value ?? [];
  const live = [...entries.value.values()].filter(({ archived }) => !archived).map((entry) => entry.thread);
  const family = familyOf(thread.id, new Map([...stored, ...live, thread].map((it) => [it.id, it]))).slice(
    0,
    MAX_SHOWN,
  );
  if (family.length < 2) return null;
  const indent = (depth: number) => Math.min(depth, MAX_DEPTH) * INDENT;
  return (
    <section>
      <h2 class="eyebrow">Forks and sub-agents</h2>
      <div class="family">
        <svg height={family.length * ROW} aria-hidden="true">
          {family.map(({ thread: { id, parentThreadId }, depth, parent }, place) =>
            parent === undefined ? null : (
              <path
                key={id}
                class={parentThreadId ? "spawned" : ""}
                d={`M${indent(depth - 1) + DOT} ${parent * ROW + 22}V${place * ROW + 7}q0 8 8 8h2`}
              />
            ),
          )}
        </svg>
        {family.map(({ thread: relative, depth }) => {
          const entry = entries.value.get(relative.id);
          return (
            <a
              key={relative.id}
              href={`#/thread/${relative.id}`}
              style={{ marginLeft: indent(depth) }}
              aria-current={relative.id === thread.id && "page"}
            >
              <Dot standing={entry ? standingOf(entry) : "idle"} />
              <span class="clip grow">{titleOf(relative)}</span>
              <span class="quiet small">{depth > 0 && (relative.parentThreadId ? "agent" : "fork")}</span>
            </a>
          );
        })}
      </div>
    </section>
  );
}
