// The providers that can be used, and their models.

import { computed, signal } from "@preact/signals";
import type { protocol } from "rookery-sdk";

import { attempt } from "./notices";
import { onConnection, request } from "./server";

export interface ModelChoice {
  modelProvider: string;
  model: string;
}

export const providers = signal<protocol.ModelProvider[] | undefined>(undefined);
/** A local server needs no key, so it counts only once the user has named it. */
export const usable = computed(() =>
  providers.value?.filter((it) => it.hasCredentials && (it.isDefault || it.isConfigured || !it.isLocal)),
);
export const models = signal<Record<string, protocol.Model[]>>({});

/** For a new thread, where the configured provider has no key and another has. */
export const standIn = computed((): ModelChoice | undefined => {
  const [first] = usable.value?.some(({ isDefault }) => isDefault) ? [] : (usable.value ?? []);
  const offered = first && models.value[first.id];
  const model = offered?.find(({ isDefault }) => isDefault) ?? offered?.[0];
  return first && model && { modelProvider: first.id, model: model.model };
});

onConnection(() => attempt(loadProviders()));

export async function loadProviders(): Promise<void> {
  providers.value = (await request("modelProvider/list", {})).data;
  for (const { id } of usable.value ?? []) {
    request("model/list", { modelProvider: id }).then(
      ({ data }) => (models.value = { ...models.value, [id]: data.filter(({ hidden }) => !hidden) }),
      // Not every provider lists its models. A turn that cannot reach one says why.
      () => {},
    );
  }
}
