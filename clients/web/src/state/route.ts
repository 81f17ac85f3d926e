// The address after `#/`, in its parts.

import { signal } from "@preact/signals";

const read = (): string[] => (location.hash.startsWith("#/") ? location.hash.slice(2).split("/") : [""]);

export const route = signal(read());

addEventListener("hashchange", () => {
  // A link from `rookery ui`, pasted over an open console.
  if (location.hash.startsWith("#ticket=")) location.reload();
  else route.value = read();
});

export function go(path: string): void {
  location.hash = `#/${path}`;
}
