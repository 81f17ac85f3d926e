// A thread's forks, variants and sub-agents, from its eldest ancestor down.

import type { protocol } from "rookery-sdk";

import { EVERY_SOURCE } from "./board";
import { request } from "./server";

/** The store has no index of forks, so this many of the threads made since the eldest are looked through. */
const MAX_PAGES = 5;
const MAX_ANCESTORS = 64;

export interface Relative {
  thread: protocol.Thread;
  depth: number;
  /** The parent's place in the list. */
  parent?: number;
}

export function parentOf(thread: protocol.Thread): string | null {
  return thread.parentThreadId ?? thread.forkedFromId;
}

/** The ancestors, and every thread that may descend from them. */
export async function readKin(thread: protocol.Thread): Promise<protocol.Thread[]> {
  const kin = [thread];
  let eldest = thread;
  for (let threadId; (threadId = parentOf(eldest)) && kin.length < MAX_ANCESTORS; kin.push(eldest)) {
    // It may have been deleted.
    const read = await request("thread/read", { threadId }).catch(() => undefined);
    if (!read) break;
    eldest = read.thread;
  }
  let cursor: string | null = null;
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const query: protocol.ThreadListParams = { cursor, limit: pages ? 1000 : 100, sourceKinds: EVERY_SOURCE };
    const { data, nextCursor } = await request("thread/list", query);
    kin.push(...data.filter(parentOf));
    cursor = nextCursor;
    if (cursor === null || data.some(({ createdAt }) => createdAt < eldest.createdAt)) break;
  }
  return kin;
}

/** Parents before their children, and siblings by age. */
export function familyOf(threadId: string, known: ReadonlyMap<string, protocol.Thread>): Relative[] {
  const children = new Map<string | null, protocol.Thread[]>();
  for (const thread of known.values()) {
    const parent = parentOf(thread);
    if (parent) children.set(parent, [...(children.get(parent) ?? []), thread]);
  }
  let eldest = known.get(threadId);
  for (let steps = 0; eldest && steps < MAX_ANCESTORS; steps++) eldest = known.get(parentOf(eldest) ?? "") ?? eldest;

  const family: Relative[] = [];
  const add = (thread: protocol.Thread, depth: number, parent?: number) => {
    const place = family.push({ thread, depth, parent }) - 1;
    const young = children.get(thread.id)?.sort((a, b) => a.id.localeCompare(b.id));
    children.delete(thread.id);
    young?.forEach((child) => add(child, depth + 1, place));
  };
  if (eldest) add(eldest, 0);
  return family;
}
