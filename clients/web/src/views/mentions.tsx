// `@` and a few letters complete to the path of a file in the thread's folder.

import { type Signal, useSignal } from "@preact/signals";
import type { RefObject, VNode } from "preact";

import { useLoaded } from "../parts/loading";
import { request } from "../state/server";

const MAX_SHOWN = 8;
const TYPING_MS = 50;
const LOOK_BACK_CHARS = 256;

interface Mentions {
  list: VNode | null;
  fieldProps: { "aria-controls"?: string; "aria-activedescendant"?: string };
  /** Looks for a mention before the caret. */
  look: () => void;
  /** Whether the list has dealt with the key. */
  takes: (event: KeyboardEvent) => boolean;
}

export function useMentions(draft: Signal<string>, field: RefObject<HTMLTextAreaElement>, cwd?: string): Mentions {
  const [query, chosen] = [useSignal(""), useSignal(0)];
  const search = async () =>
    query.value && cwd ? (await request("fuzzyFileSearch", { query: query.value, roots: [cwd] })).files : undefined;
  const found = useLoaded(search, [query.value], TYPING_MS).value;
  const paths = query.value ? (found ?? []).slice(0, MAX_SHOWN).map(({ path }) => path) : [];

  const look = () => {
    const caret = field.current?.selectionStart ?? 0;
    query.value = /(?:^|\s)@(\S+)$/.exec(draft.value.slice(Math.max(0, caret - LOOK_BACK_CHARS), caret))?.[1] ?? "";
    chosen.value = 0;
  };
  const insert = (path: string) => {
    const [element, typed] = [field.current, `@${query.value}`];
    const start = element?.value.lastIndexOf(typed, element.selectionStart) ?? -1;
    query.value = "";
    if (!element || start < 0) return;
    element.setRangeText(`\`${path}\` `, start, start + typed.length, "end");
    draft.value = element.value;
    element.focus();
  };
  const takes = (event: KeyboardEvent) => {
    const path = paths[chosen.value];
    if (path === undefined) return false;
    if (event.key === "Enter" || event.key === "Tab") insert(path);
    else if (event.key === "ArrowDown") chosen.value = (chosen.value + 1) % paths.length;
    else if (event.key === "ArrowUp") chosen.value = (chosen.value + paths.length - 1) % paths.length;
    else if (event.key === "Escape") query.value = "";
    else return false;
    event.preventDefault();
    return true;
  };

  if (paths.length === 0) return { list: null, fieldProps: {}, look, takes };
  const list = (
    <ul id="mentions" class="card mentions" role="listbox" aria-label="Files">
      {paths.map((path, place) => (
        <li
          key={path}
          id={`mention-${place}`}
          class="clip mono"
          role="option"
          aria-selected={place === chosen.value}
          onClick={() => insert(path)}
        >
          {path}
        </li>
      ))}
    </ul>
  );
  return {
    list,
    fieldProps: { "aria-controls": "mentions", "aria-activedescendant": `mention-${chosen.value}` },
    look,
    takes,
  };
}
