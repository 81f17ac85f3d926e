import { useSignal } from "@preact/signals";
import type { VNode } from "preact";
import type { protocol } from "rookery-sdk";

import { bound, dialog, FormDialog } from "../parts/controls";
import { FolderField, ModelPicker } from "../parts/pickers";
import { hold } from "../state/following";
import { useKept } from "../state/kept";
import { type ModelChoice, standIn } from "../state/models";
import { go } from "../state/route";
import { request } from "../state/server";

export function showNewThread(): void {
  dialog.value = <NewThread />;
}

function NewThread(): VNode {
  const [task, folder, sandbox] = [useKept("new.task", ""), useKept("folder", ""), useSignal("")];
  const model = useSignal<ModelChoice | undefined>(undefined);
  const submit = async () => {
    const { thread } = await request("thread/start", {
      cwd: folder.value.trim() || null,
      sandbox: (sandbox.value as protocol.SandboxMode) || null,
      ...(model.value ?? standIn.value),
    });
    // Before the turn starts, or its first words would go unheard.
    const { release } = hold(thread.id);
    try {
      const input = [{ type: "text", text: task.value } as const];
      if (task.value.trim()) await request("turn/start", { threadId: thread.id, input });
      task.value = "";
      go(`thread/${thread.id}`);
    } finally {
      release();
    }
  };
  return (
    <FormDialog title="New thread" action="Start" submit={submit}>
      <label>
        Task
        <textarea rows={4} placeholder="What should the agent do?" {...bound(task)} />
      </label>
      <FolderField folder={folder} />
      <div class="fields">
        <label>
          Model
          <ModelPicker
            fallback={standIn.value?.model ?? "As configured"}
            chosen={model.value}
            choose={(it) => (model.value = it)}
          />
        </label>
        <label>
          Access
          <select {...bound(sandbox)}>
            <option value="">As configured</option>
            <option value="read-only">Read only</option>
            <option value="workspace-write">Write in the folder</option>
            <option value="danger-full-access">No sandbox</option>
          </select>
        </label>
      </div>
    </FormDialog>
  );
}
