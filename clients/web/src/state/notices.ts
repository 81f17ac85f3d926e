// What the console has to say in passing.

import { signal } from "@preact/signals";

const NEWS_MS = 6000;
const MAX_NOTICES = 4;

export interface Notice {
  text: string;
  /** It stays until it is dismissed. */
  isProblem: boolean;
}

export const notices = signal<Notice[]>([]);

export function notify(text: string, isProblem = false): void {
  const notice = { text, isProblem };
  notices.value = [...notices.peek().filter((other) => other.text !== text), notice].slice(-MAX_NOTICES);
  if (!isProblem) setTimeout(() => dismiss(notice), NEWS_MS);
}

export function dismiss(notice: Notice): void {
  notices.value = notices.peek().filter((other) => other !== notice);
}

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

/** Lets work run, and tells the user if it fails. */
export function attempt(work: Promise<unknown>): void {
  work.catch((thrown) => notify(messageOf(thrown), true));
}
