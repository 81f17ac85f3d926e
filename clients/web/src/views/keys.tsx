// The shortcuts that work in every view.

import { dialog, Dialog } from "../parts/controls";
import { go } from "../state/route";
import { showNewThread } from "./NewThread";

const SHORTCUTS: Array<{ key: string; does: string; act: () => void }> = [
  { key: "b", does: "Board", act: () => go("") },
  { key: "i", does: "Inbox", act: () => go("inbox") },
  { key: "c", does: "Compare", act: () => go("compare") },
  { key: "s", does: "System", act: () => go("system") },
  { key: "n", does: "New thread", act: showNewThread },
  {
    key: "/",
    does: "Search, or write in a thread",
    act: () => document.querySelector<HTMLElement>("[data-field]")?.focus(),
  },
  { key: "j", does: "Next thread or request", act: () => step(1) },
  { key: "k", does: "Previous thread or request", act: () => step(-1) },
  { key: "?", does: "These shortcuts", act: showKeys },
];

/** The parts that have the focus deal with these. */
const LOCAL = [
  { key: "Ctrl Enter", does: "Approve the request in focus" },
  { key: "Ctrl Backspace", does: "Decline it" },
  { key: "e", does: "Archive the thread in focus" },
  { key: "Enter", does: "Send, or steer; with Shift, a new line" },
  { key: "Ctrl .", does: "Interrupt" },
  { key: "@", does: "Mention a file" },
  { key: "Esc", does: "Leave a field" },
];

/** The key, if it is pressed by itself and outside any field. */
export function shortcutOf(event: KeyboardEvent): string | undefined {
  const isPlain = !(event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented);
  return isPlain && !(event.target as Element).closest("input, textarea, select, dialog") ? event.key : undefined;
}

export function listenForKeys(): void {
  addEventListener("keydown", (event) => {
    if (event.key === "Escape" && !dialog.value && !event.defaultPrevented) document.querySelector("main")?.focus();
    const shortcut = SHORTCUTS.find(({ key }) => key === shortcutOf(event));
    if (!shortcut) return;
    event.preventDefault();
    shortcut.act();
  });
}

function step(by: number): void {
  const stops = [...document.querySelectorAll<HTMLElement>("main [data-stop]")].filter((it) => it.checkVisibility());
  const at = stops.findIndex((stop) => stop.contains(document.activeElement));
  stops[at < 0 ? 0 : at + by]?.focus();
}

export function showKeys(): void {
  dialog.value = (
    <Dialog title="Keyboard shortcuts">
      <dl class="facts">
        {[...SHORTCUTS, ...LOCAL].map(({ key, does }) => (
          <div key={key}>
            <dt>{does}</dt>
            <dd>
              <kbd>{key}</kbd>
            </dd>
          </div>
        ))}
      </dl>
    </Dialog>
  );
}
