// A thread is followed for as long as any part of the console holds it.

import { useEffect, useMemo } from "preact/hooks";
import { threadOf } from "rookery-sdk";

import { notify } from "./notices";
import { onEvent, request } from "./server";
import { Timeline } from "./timeline";

/** Going from one view of a thread to another does not read it again. */
const LINGER_MS = 2000;

export interface Hold {
  timeline: Timeline;
  release: () => void;
}

const followed = new Map<string, { timeline: Timeline; holds: number }>();

onEvent((event) => {
  if (event.method === "warning") notify(event.params.message, true);
  followed.get(threadOf(event) ?? "")?.timeline.hear(event);
});

export function hold(threadId: string): Hold {
  const held = followed.get(threadId) ?? { timeline: new Timeline(threadId), holds: 0 };
  followed.set(threadId, held);
  held.holds++;
  const letGo = () => {
    if (--held.holds > 0) return;
    followed.delete(threadId);
    // It fails only for a thread that was never followed.
    request("thread/unsubscribe", { threadId }).catch(() => {});
  };
  return { timeline: held.timeline, release: () => setTimeout(letGo, LINGER_MS) };
}

export function useTimeline(threadId: string): Timeline {
  const held = useMemo(() => hold(threadId), [threadId]);
  useEffect(() => held.release, [held]);
  return held.timeline;
}
