// What outlasts a reload, in this browser only.

import { type Signal, signal } from "@preact/signals";
import { del, get, set } from "idb-keyval";
import { useMemo } from "preact/hooks";

import { attempt, notify } from "./notices";

/** Written with each change, so even a crash of the tab loses nothing. */
export function kept<T>(name: string, initial: T): Signal<T> {
  const [key, blank] = [`rookery.${name}`, JSON.stringify(initial)];
  const state = signal(JSON.parse(localStorage.getItem(key) ?? blank) as T);
  state.subscribe((value) => {
    const text = JSON.stringify(value);
    try {
      if (text === blank) localStorage.removeItem(key);
      else localStorage.setItem(key, text);
    } catch {
      notify("The browser has no room for this draft, so a reload would lose it.", true);
    }
  });
  return state;
}

export function useKept<T>(name: string, initial: T): Signal<T> {
  return useMemo(() => kept(name, initial), [name]);
}

/** For lists too large for `localStorage`. They come back a moment later. */
export function useKeptList<T>(name: string): Signal<T[]> {
  return useMemo(() => {
    const state = signal<T[]>([]);
    const restore = (stored: T[] = []) => {
      state.value = [...stored, ...state.value];
      state.subscribe((list) => attempt(list.length > 0 ? set(name, list) : del(name)));
    };
    attempt(get<T[]>(name).then(restore));
    return state;
  }, [name]);
}
