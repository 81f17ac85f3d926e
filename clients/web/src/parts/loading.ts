import { useEffect, useState } from "preact/hooks";

import { messageOf } from "../state/notices";

export interface Loaded<T> {
  value?: T;
  problem?: string;
}

/** Loads again when `inputs` change, once they have rested for `delayMs`. The last value stays meanwhile. */
export function useLoaded<T>(load: () => Promise<T>, inputs: unknown[], delayMs = 0): Loaded<T> {
  const [loaded, setLoaded] = useState<Loaded<T>>({});
  useEffect(() => {
    let isWanted = true;
    const timer = setTimeout(() => {
      load().then(
        (value) => isWanted && setLoaded({ value }),
        (thrown) => isWanted && setLoaded({ problem: messageOf(thrown) }),
      );
    }, delayMs);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, inputs);
  return loaded;
}

/** Loads again `everyMs` after each answer, while the page is in view. */
export function usePolled<T>(load: () => Promise<T>, everyMs: number): Loaded<T> {
  const [round, setRound] = useState(0);
  const loaded = useLoaded(load, [round], round && everyMs);
  useEffect(() => {
    const frame = requestAnimationFrame(() => ("value" in loaded || "problem" in loaded) && setRound(round + 1));
    return () => cancelAnimationFrame(frame);
  }, [loaded]);
  return loaded;
}
