// One comparison, with a column for each variant.

import { useSignal } from "@preact/signals";
import { Check, GitMerge, RotateCw, Square, Trash2, TriangleAlert, X } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import type { protocol } from "rookery-sdk";

import { dialog, FormDialog, IconButton, Status, Tabs } from "../parts/controls";
import { useLoaded } from "../parts/loading";
import { entries, type Standing, standingOf } from "../state/board";
import { useTimeline } from "../state/following";
import { attempt, messageOf, notify } from "../state/notices";
import { onConnection, onEvent, request } from "../state/server";
import { Diff, Tally } from "../text/Diff";
import { amount, count, duration } from "../text/format";
import { Output } from "../text/Output";
import { ComparisonStatus } from "./Comparisons";
import { Asks } from "./Inbox";
import { Turns } from "./Turns";

type Pane = "Activity" | "Result";
type Act = (work: Promise<protocol.ComparisonResponse>) => Promise<void>;

const STANDINGS: Partial<Record<protocol.VariantStatus, Standing>> = {
  preparing: "working",
  running: "working",
  checking: "working",
  failed: "failed",
};

export function Comparison({ id }: { id: string }): VNode {
  const [state, problem] = [useSignal<protocol.Comparison | undefined>(undefined), useSignal("")];
  const act: Act = async (work) => void (state.value = (await work).comparison);
  const read = () =>
    void act(request("comparison/read", { comparisonId: id })).catch((thrown) => (problem.value = messageOf(thrown)));
  useEffect(() => onConnection(read), []);
  useEffect(() => {
    return onEvent(
      ({ params }) => "comparison" in params && params.comparison.id === id && (state.value = params.comparison),
    );
  }, []);
  if (state.value) return <Columns comparison={state.value} act={act} read={read} />;
  return <div class="scroll">{problem.value && <p class="callout bad">{problem}</p>}</div>;
}

function Columns({ comparison, act, read }: { comparison: protocol.Comparison; act: Act; read: () => void }): VNode {
  const { id: comparisonId, threadId, status, preview, check, ranking, variants } = comparison;
  // Only the parent's followers hear of changes, so what came before that is read again.
  const parent = useTimeline(threadId).thread.value;
  useEffect(read, [parent?.id]);
  const [chosen, isRunning] = [useSignal<Pane | undefined>(undefined), status === "running"];
  const pane = chosen.value ?? (isRunning ? "Activity" : "Result");
  const rankOf = ({ label }: protocol.Variant) => (isRunning ? 0 : ranking.indexOf(label) + 1);
  const ordered = variants.toSorted((a, b) => (rankOf(a) || variants.length + 1) - (rankOf(b) || variants.length + 1));
  const isPaused = variants.some((variant) => {
    const entry = entries.value.get(variant.threadId);
    return variant.status === "running" && entry && standingOf(entry) === "paused";
  });
  const hasFolders = variants.some((variant) => variant.status !== "discarded");
  return (
    <>
      <header class="bar">
        <div class="grow heading">
          <h1 class="clip">{parent?.name ?? preview}</h1>
          <p class="quiet small">
            <ComparisonStatus status={status} /> {check ? <code class="clip">{check}</code> : "No check"}
            <a href={`#/thread/${threadId}`}>Parent thread</a>
          </p>
        </div>
        <Tabs label="Show" options={["Activity", "Result"]} chosen={pane} choose={(it) => (chosen.value = it)} />
        {isPaused && (
          <button onClick={() => attempt(request("thread/resume", { threadId, excludeTurns: true }))}>Continue</button>
        )}
        {isRunning && (
          <button onClick={() => showCancel(comparisonId, act)}>
            <Square /> Cancel
          </button>
        )}
        {!isRunning && hasFolders && (
          <>
            {check && (
              <IconButton
                icon={RotateCw}
                label="Check again"
                onClick={() => attempt(act(request("comparison/check", { comparisonId })))}
              />
            )}
            <button onClick={() => showDiscard(comparisonId, act)}>Discard all</button>
          </>
        )}
      </header>
      <div class="variants">
        {ordered.map((variant) => (
          <Variant
            key={variant.label}
            comparison={comparison}
            variant={variant}
            rank={rankOf(variant)}
            pane={pane}
            act={act}
          />
        ))}
      </div>
    </>
  );
}

interface VariantProps {
  comparison: protocol.Comparison;
  variant: protocol.Variant;
  rank: number;
  pane: Pane;
  act: Act;
}

function Variant({ comparison: { id: comparisonId, status: whole }, variant, rank, pane, act }: VariantProps): VNode {
  const { label, threadId, status, model, check, diffStat, tokenUsage, durationMs, changedTestFiles } = variant;
  const hasPassed = check?.exitCode === 0;
  const isBest = rank === 1 && (hasPassed || !check) && status !== "failed" && status !== "discarded";
  const promote = async () => {
    const promoted = request("comparison/promote", { comparisonId, label });
    await act(promoted);
    notify(`Promoted ${label}: ${count((await promoted).files.length, "file")} changed.`);
  };
  const showPromote = () => {
    dialog.value = (
      <FormDialog title={`Promote ${label}`} action="Promote" submit={promote}>
        <p>
          This merges its changes to {count(diffStat.files, "file")} into the parent thread’s folder.
          {check && !hasPassed && " It did not pass the check."}
          {whole === "promoted" && " Those of the variant that you promoted before stay there."}
        </p>
      </FormDialog>
    );
  };
  return (
    <section class={isBest ? "card variant best" : "card variant"} aria-label={label}>
      <header>
        {rank > 0 && (
          <span class="rank" title="Rank">
            {rank}
          </span>
        )}
        <h2 class="clip grow">
          <a href={`#/thread/${threadId}`} data-stop>
            {label}
          </a>{" "}
          <span class="quiet small">{model}</span>
        </h2>
        {check && status === "completed" ? (
          <span class={hasPassed ? "verdict good" : "verdict bad"}>
            {hasPassed ? <Check /> : <X />} {hasPassed ? "Passed" : check.timedOut ? "Timed out" : "Failed"}
          </span>
        ) : (
          <Status standing={STANDINGS[status] ?? "idle"} label={status} />
        )}
      </header>
      <dl class="figures">
        <div>
          <dt>{count(diffStat.files, "file")}</dt>
          <dd>
            <Tally added={diffStat.insertions} removed={diffStat.deletions} />
          </dd>
        </div>
        <div>
          <dt>Tokens</dt>
          <dd>{amount(tokenUsage.totalTokens)}</dd>
        </div>
        <div>
          <dt>Time</dt>
          <dd>{duration(durationMs)}</dd>
        </div>
      </dl>
      {pane === "Activity" && status !== "preparing" ? (
        <Activity threadId={threadId} />
      ) : (
        <Result comparisonId={comparisonId} variant={variant} />
      )}
      {changedTestFiles.length > 0 && (
        <p class="callout warn">
          <TriangleAlert />
          <span>It changed the tests that judge it: {changedTestFiles.join(", ")}</span>
        </p>
      )}
      <Asks threadId={threadId} />
      {whole !== "running" && status !== "discarded" && (
        <footer class="buttons">
          <button
            class={isBest && whole !== "promoted" ? "primary grow" : "grow"}
            disabled={status === "promoted"}
            onClick={showPromote}
          >
            <GitMerge /> {status === "promoted" ? "Promoted" : "Promote"}
          </button>
          <IconButton icon={Trash2} label={`Discard ${label}`} onClick={() => showDiscard(comparisonId, act, label)} />
        </footer>
      )}
    </section>
  );
}

function Activity({ threadId }: { threadId: string }): VNode {
  return <Turns timeline={useTimeline(threadId)} lastOnly />;
}

function Result({ comparisonId, variant }: { comparisonId: string; variant: protocol.Variant }): VNode {
  const { label, status, check, error, notes } = variant;
  const load = async () => (status === "preparing" ? undefined : request("comparison/diff", { comparisonId, label }));
  const { value, problem } = useLoaded(load, [status]);
  return (
    <div class="scroll result" tabIndex={0}>
      {(error ?? problem) && <p class="callout bad">{error ?? problem}</p>}
      {check && (
        <>
          <h3 class="eyebrow">
            Check <span class="quiet">exit {check.exitCode}</span>
          </h3>
          <Output text={check.output || "No output"} />
        </>
      )}
      {value && <h3 class="eyebrow">Changes</h3>}
      {value && (value.diff ? <Diff diff={value.diff} /> : <p class="quiet">None</p>)}
      {notes.map((note) => (
        <p key={note} class="quiet small">
          {note}
        </p>
      ))}
    </div>
  );
}

function showCancel(comparisonId: string, act: Act): void {
  const submit = () => act(request("comparison/cancel", { comparisonId }));
  dialog.value = (
    <FormDialog title="Cancel the comparison" action="Stop every variant" isRisky submit={submit}>
      <p>What the variants have done so far is kept.</p>
    </FormDialog>
  );
}

function showDiscard(comparisonId: string, act: Act, label?: string): void {
  const submit = () => act(request("comparison/discard", { comparisonId, label }));
  dialog.value = (
    <FormDialog title={`Discard ${label ?? "all variants"}`} action="Discard" isRisky submit={submit}>
      <p>This deletes the copied files, with any changes that you have not promoted.</p>
    </FormDialog>
  );
}
