import type { Signal } from "@preact/signals";

import { kept } from "./kept";

const drafts = new Map<string, Signal<string>>();

/** The text in a thread's composer. */
export function draftOf(threadId: string): Signal<string> {
  const draft = drafts.get(threadId) ?? kept(`draft.${threadId}`, "");
  drafts.set(threadId, draft);
  return draft;
}
