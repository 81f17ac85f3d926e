// Every thread that the console knows of: the latest pages of the list, and whatever has changed since.

import { computed, signal } from "@preact/signals";
import type { protocol } from "rookery-sdk";

import { attempt } from "./notices";
import { onConnection, onEvent, request } from "./server";

export type Entry = protocol.BoardEntry;
export type Standing = "waiting" | "working" | "paused" | "failed" | "stopped" | "idle";

export const PAGE = 100;
export const EVERY_SOURCE = ["vscode", "exec", "subAgent"];

export const entries = signal<ReadonlyMap<string, Entry>>(new Map());
/** Null at the end of the list, and undefined until its first page is here. */
export const nextCursor = signal<string | null | undefined>(undefined);
/** The latest first. Threads that nobody wrote to or named are left out. */
export const listed = computed(() =>
  [...entries.value.values()]
    .filter(({ archived }) => !archived)
    .filter(({ thread, turnStatus }) => thread.name ?? (thread.preview || turnStatus))
    .sort((a, b) => b.thread.updatedAt - a.thread.updatedAt || b.thread.id.localeCompare(a.thread.id)),
);

/** What was heard of these on this connection is at least as new as any page. */
const heard = new Set<string>();

onConnection(() => {
  heard.clear();
  attempt(request("board/watch", {}));
  attempt(loadPage(null));
});

onEvent(({ method, params }) => {
  if (method !== "board/changed") return;
  const known = new Map(entries.value);
  params.entries.forEach((entry) => known.set(entry.thread.id, entry));
  params.removed.forEach((id) => known.delete(id));
  [...params.entries.map(({ thread }) => thread.id), ...params.removed].forEach((id) => heard.add(id));
  entries.value = known;
});

export function listBoard(query: protocol.ThreadListParams): Promise<protocol.BoardEntryPage> {
  return request("board/list", { limit: PAGE, sortKey: "updated_at", sourceKinds: EVERY_SOURCE, ...query });
}

/** The first page also replaces what is left from an earlier connection. */
export async function loadPage(cursor: string | null): Promise<void> {
  const page = await listBoard({ cursor });
  const known = new Map([...entries.value].filter(([id]) => cursor !== null || heard.has(id)));
  page.data.filter(({ thread }) => !heard.has(thread.id)).forEach((entry) => known.set(entry.thread.id, entry));
  entries.value = known;
  nextCursor.value = page.nextCursor;
}

export function standingOf({ thread: { status }, turnStatus, pendingRequests }: Entry): Standing {
  if (pendingRequests > 0) return "waiting";
  if (status.type === "active") return "working";
  if (status.type === "systemError" || turnStatus === "failed") return "failed";
  if (turnStatus === "inProgress") return "paused";
  return turnStatus === "interrupted" ? "stopped" : "idle";
}

export function titleOf(thread: protocol.Thread | undefined): string {
  return thread?.name ?? (thread?.preview || "Untitled");
}
