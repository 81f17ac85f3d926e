// Forking, rewinding and naming a thread.

import { signal } from "@preact/signals";

import { dialog, FormDialog } from "../parts/controls";
import { draftOf } from "../state/drafts";
import { notify } from "../state/notices";
import { go } from "../state/route";
import { request } from "../state/server";
import type { Row } from "../state/timeline";
import { count } from "../text/format";

export function showFork(threadId: string, lastTurnId?: string): void {
  const isIsolated = signal(true);
  const submit = async () => {
    const workspace = isIsolated.value ? "isolated" : "shared";
    go(`thread/${(await request("thread/fork", { threadId, lastTurnId, workspace, excludeTurns: true })).thread.id}`);
  };
  dialog.value = (
    <FormDialog title="Fork the thread" action="Fork" submit={submit}>
      <p>The fork has the conversation up to here, and goes its own way.</p>
      <label class="option">
        <input type="checkbox" checked={isIsolated} onChange={() => (isIsolated.value = !isIsolated.value)} />
        Give it its own copy of the files, as they were then
      </label>
    </FormDialog>
  );
}

/** The turn's message goes back into an empty composer, to be said another way. */
export function showRewind(threadId: string, beforeTurnId: string, rows: Row[]): void {
  const restores = signal(true);
  const submit = async () => {
    const { files } = await request("thread/revert", { threadId, beforeTurnId, restoreFiles: restores.value });
    const first = rows[0]?.item.peek();
    const said = first?.type === "userMessage" ? first.content.find((part) => part.type === "text") : undefined;
    draftOf(threadId).value ||= said?.text ?? "";
    notify(files?.length ? `Rewound, and put back ${count(files.length, "file")}.` : "Rewound.");
  };
  dialog.value = (
    <FormDialog title="Rewind the thread" action="Rewind" isRisky submit={submit}>
      <p>This turn and all later ones leave the conversation for good. To keep them, fork instead.</p>
      <label class="option">
        <input type="checkbox" checked={restores} onChange={() => (restores.value = !restores.value)} />
        Also take back their changes to files
      </label>
    </FormDialog>
  );
}

export function showRename(threadId: string, current: string): void {
  let name = current;
  dialog.value = (
    <FormDialog title="Rename the thread" action="Rename" submit={() => request("thread/name/set", { threadId, name })}>
      <label>
        Name
        <input required defaultValue={current} onInput={(event) => (name = event.currentTarget.value)} />
      </label>
    </FormDialog>
  );
}
