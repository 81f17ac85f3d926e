// Choosing a model and a folder.

import type { Signal } from "@preact/signals";
import type { VNode } from "preact";
import { useId } from "preact/hooks";

import { listed } from "../state/board";
import { type ModelChoice, models, usable } from "../state/models";
import { request } from "../state/server";
import { bound } from "./controls";
import { useLoaded } from "./loading";

const MAX_SUGGESTIONS = 200;

interface ModelPickerProps {
  label?: string;
  /** What no choice stands for. */
  fallback: string;
  chosen: ModelChoice | undefined;
  choose: (choice: ModelChoice | undefined) => void;
}

export function ModelPicker({ label = "Model", fallback, chosen, choose }: ModelPickerProps): VNode {
  const valueOf = (modelProvider: string, model: string) => JSON.stringify({ modelProvider, model });
  return (
    <select
      aria-label={label}
      value={chosen ? valueOf(chosen.modelProvider, chosen.model) : ""}
      onChange={({ currentTarget: { value } }) => choose(value ? (JSON.parse(value) as ModelChoice) : undefined)}
    >
      <option value="">{fallback}</option>
      {usable.value?.map(({ id, name }) => (
        <optgroup key={id} label={name}>
          {models.value[id]?.map(({ model, displayName }) => (
            <option key={model} value={valueOf(id, model)}>
              {displayName}
            </option>
          ))}
        </optgroup>
      ))}
    </select>
  );
}

/** Suggests the folders of recent threads, and those on the server's disk under what is typed. */
export function FolderField({ folder }: { folder: Signal<string> }): VNode {
  const [listId, parent] = [useId(), folder.value.replace(/[^/]*$/, "")];
  const found = useLoaded(async () => {
    const { entries } = parent ? await request("fs/readDirectory", { path: parent }) : { entries: [] };
    return entries.filter(({ isDirectory }) => isDirectory).map(({ fileName }) => parent + fileName);
  }, [parent]);
  const recent = listed
    .peek()
    .flatMap(({ thread }) => ((thread.forkedFromId ?? thread.parentThreadId) ? [] : thread.cwd));
  const matching = (found.value ?? []).filter((path) => path.startsWith(folder.value));
  return (
    <label>
      Folder
      <input
        class="mono"
        list={listId}
        placeholder="Where the server was started"
        spellcheck={false}
        {...bound(folder)}
      />
      <datalist id={listId}>
        {[...new Set([...recent, ...matching])].slice(0, MAX_SUGGESTIONS).map((path) => (
          <option key={path} value={path} />
        ))}
      </datalist>
    </label>
  );
}
