// The list of comparisons, and setting up a new one.

import { useSignal } from "@preact/signals";
import { Columns3, Plus, X } from "lucide-preact";
import type { VNode } from "preact";
import type { protocol } from "rookery-sdk";

import { Ago, bound, Empty, Form, IconButton, Status } from "../parts/controls";
import { useLoaded, usePolled } from "../parts/loading";
import { FolderField, ModelPicker } from "../parts/pickers";
import { entries, titleOf } from "../state/board";
import { useKept } from "../state/kept";
import { type ModelChoice, standIn } from "../state/models";
import { go } from "../state/route";
import { isConnected, request } from "../state/server";
import { count } from "../text/format";

const PAGE = 50;
const POLL_MS = 2000;
const MAX_VARIANTS = 32;
const NAME_CHARS = 80;

interface Plan {
  label: string;
  hint: string;
  model?: ModelChoice;
}

const FIRST_PLANS: Plan[] = [
  { label: "small", hint: "Make the smallest change that works." },
  { label: "thorough", hint: "Find the root cause first." },
];

export function ComparisonStatus({ status }: { status: protocol.ComparisonStatus }): VNode {
  return <Status standing={status === "running" ? "working" : "idle"} label={status} />;
}

export function Comparisons(): VNode {
  const limit = useSignal(PAGE);
  const { value: page, problem } = usePolled(() => request("comparison/list", { limit: limit.value }), POLL_MS);
  return (
    <>
      <header class="bar">
        <h1 class="grow">Compare</h1>
        <a class="button primary" href="#/compare/new">
          <Plus /> New comparison
        </a>
      </header>
      <div class="scroll board">
        {problem && <p class="callout bad">{problem}</p>}
        {page?.data.length === 0 && (
          <Empty icon={Columns3} title="No comparisons yet">
            <p>Try several approaches at once, each in its own copy of the project, and let a command judge them.</p>
          </Empty>
        )}
        <ul class="card rows">
          {page?.data.map(({ id, status, preview, variants, check, createdAt }) => (
            <li key={id} class="row">
              <ComparisonStatus status={status} />
              <a class="clip title" href={`#/compare/${id}`} data-stop>
                {preview}
              </a>
              <span class="details quiet">
                <span>{count(variants.length, "variant")}</span>
                <span>{check && `${variants.filter((it) => it.check?.exitCode === 0).length} passed`}</span>
                <span />
                <Ago seconds={createdAt} />
              </span>
            </li>
          ))}
        </ul>
        {page?.nextCursor && (
          <button class="more" onClick={() => (limit.value += PAGE)}>
            Show more
          </button>
        )}
      </div>
    </>
  );
}

export function ComparisonLinks({ threadId }: { threadId: string }): VNode | null {
  const found = useLoaded(() => request("comparison/list", { threadId }), [isConnected.value]).value?.data;
  if (!found?.length) return null;
  return (
    <section class="links">
      <h2 class="eyebrow">Comparisons</h2>
      {found.map(({ id, preview }) => (
        <a key={id} class="clip" href={`#/compare/${id}`}>
          {preview}
        </a>
      ))}
    </section>
  );
}

export function NewComparison({ parentId }: { parentId?: string }): VNode {
  const [task, check, folder] = [useKept("compare.task", ""), useKept("compare.check", ""), useKept("folder", "")];
  const plans = useKept("compare.variants", FIRST_PLANS);
  const change = (place: number, part: Partial<Plan>) =>
    (plans.value = plans.value.map((plan, at) => (at === place ? { ...plan, ...part } : plan)));

  const submit = async () => {
    const variants = plans.value.map(({ label, hint, model }): protocol.VariantParams => {
      return { label: label.trim(), input: [{ type: "text", text: `${task.value}\n\n${hint}`.trim() }], ...model };
    });
    const settings = { cwd: folder.value.trim() || null, sandbox: "workspace-write", ...standIn.value } as const;
    const threadId = parentId ?? (await request("thread/start", settings)).thread.id;
    const { comparison } = await request("comparison/start", { threadId, variants, check: check.value.trim() || null });
    if (!parentId)
      await request("thread/name/set", {
        threadId,
        name: [...task.value.trim()].slice(0, NAME_CHARS).join("") || "Comparison",
      });
    task.value = "";
    go(`compare/${comparison.id}`);
  };

  return (
    <>
      <header class="bar">
        <h1>New comparison</h1>
      </header>
      <div class="scroll">
        <div class="column">
          <Form action="Start the comparison" submit={submit}>
            <p class="quiet">
              Each variant works in its own copy of the files
              {parentId && `, and knows what was said in “${titleOf(entries.peek().get(parentId)?.thread)}”`}. Yours
              stay as they are until you promote one.
            </p>
            <label>
              Task
              <textarea rows={3} required data-first placeholder="What should every variant do?" {...bound(task)} />
            </label>
            <div class="fields">
              {!parentId && <FolderField folder={folder} />}
              <label>
                Check
                <input class="mono" placeholder="A command, such as cargo test" spellcheck={false} {...bound(check)} />
              </label>
            </div>
            <fieldset>
              <legend>Variants</legend>
              {plans.value.map(({ label, hint, model }, place) => (
                <div key={place} class="variant-plan">
                  <input
                    required
                    aria-label={`Label ${place + 1}`}
                    placeholder="Label"
                    value={label}
                    onInput={(event) => change(place, { label: event.currentTarget.value })}
                  />
                  <input
                    aria-label={`Approach ${place + 1}`}
                    placeholder="What it is told besides the task"
                    value={hint}
                    onInput={(event) => change(place, { hint: event.currentTarget.value })}
                  />
                  <ModelPicker
                    label={`Model ${place + 1}`}
                    fallback="Same model"
                    chosen={model}
                    choose={(model) => change(place, { model })}
                  />
                  <IconButton
                    icon={X}
                    label={`Remove variant ${place + 1}`}
                    onClick={() => (plans.value = plans.value.filter((_, at) => at !== place))}
                  />
                </div>
              ))}
              <button
                type="button"
                disabled={plans.value.length >= MAX_VARIANTS}
                onClick={() => (plans.value = [...plans.value, { label: "", hint: "" }])}
              >
                <Plus /> Add a variant
              </button>
            </fieldset>
          </Form>
        </div>
      </div>
    </>
  );
}
