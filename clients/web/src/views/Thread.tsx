// One agent: its timeline, its composer, and beside them its plan, its family and its facts.

import { useSignal } from "@preact/signals";
import { Circle, CircleCheck, CircleDot, Columns3, GitFork, PanelRight, Pencil } from "lucide-preact";
import type { VNode } from "preact";

import { dialog, Dialog, IconButton, Status } from "../parts/controls";
import { entries, standingOf, titleOf } from "../state/board";
import { useTimeline } from "../state/following";
import { attempt } from "../state/notices";
import { request } from "../state/server";
import type { Timeline } from "../state/timeline";
import { Diff } from "../text/Diff";
import { amount } from "../text/format";
import { showFork, showRename } from "./branching";
import { ComparisonLinks } from "./Comparisons";
import { Composer } from "./Composer";
import { Family } from "./Family";
import { Asks } from "./Inbox";
import { Turns } from "./Turns";

const STEP_ICONS = { pending: Circle, inProgress: CircleDot, completed: CircleCheck };
const STEP_NAMES = { pending: "To do", inProgress: "In progress", completed: "Done" };

export function Thread({ id }: { id: string }): VNode {
  const timeline = useTimeline(id);
  const showsDetails = useSignal(matchMedia("(min-width: 1100px)").matches);
  const title = timeline.thread.value ? titleOf(timeline.thread.value) : "Thread";
  return (
    <>
      <header class="bar thread-bar">
        <h1 class="clip">{title}</h1>
        <LiveStatus id={id} />
        <span class="grow" />
        <IconButton icon={Pencil} label="Rename" onClick={() => showRename(id, title)} />
        <IconButton icon={GitFork} label="Fork" onClick={() => showFork(id)} />
        <a class="button icon" href={`#/compare/new/${id}`} aria-label="Compare approaches" title="Compare approaches">
          <Columns3 />
        </a>
        <IconButton
          icon={PanelRight}
          label="Show or hide details"
          onClick={() => (showsDetails.value = !showsDetails.value)}
        />
      </header>
      <div class="split">
        <div class="conversation">
          <Turns timeline={timeline} />
          <div class="column dock">
            <Asks threadId={id} />
            <Hindrance timeline={timeline} />
            <Composer timeline={timeline} />
          </div>
        </div>
        {showsDetails.value && <Details timeline={timeline} />}
      </div>
    </>
  );
}

function LiveStatus({ id }: { id: string }): VNode | null {
  const entry = entries.value.get(id);
  return entry ? <Status standing={standingOf(entry)} /> : null;
}

function Hindrance({ timeline }: { timeline: Timeline }): VNode | null {
  const [threadId, entry] = [timeline.id, entries.value.get(timeline.id)];
  const offer = (text: string, label: string, act: () => Promise<unknown>) => (
    <p class="callout">
      <span class="grow">{text}</span>
      <button onClick={() => attempt(act())}>{label}</button>
    </p>
  );
  if (entry?.archived) {
    return offer("This thread is archived.", "Restore", () =>
      request("thread/unarchive", { threadId }).then(() => timeline.reopen()),
    );
  }
  if (timeline.problem.value)
    return offer(timeline.problem.value, "Try again", () => Promise.resolve(timeline.reopen()));
  if (!entry || standingOf(entry) !== "paused") return null;
  return offer("This turn is paused, since the app that ran it left.", "Continue", () =>
    request("thread/resume", { threadId, excludeTurns: true }),
  );
}

function Details({ timeline }: { timeline: Timeline }): VNode {
  const [thread, plan] = [timeline.thread.value, timeline.plan.value];
  const showDiff = () => {
    dialog.value = (
      <Dialog title="The latest turn's changes">
        <Diff diff={timeline.diff.value} />
      </Dialog>
    );
  };
  return (
    <aside class="scroll aside thread-details" aria-label="Details" tabIndex={0}>
      {plan && (
        <section>
          <h2 class="eyebrow">Plan</h2>
          {plan.explanation && <p class="quiet">{plan.explanation}</p>}
          <ol class="plan">
            {plan.plan.map(({ step, status }) => {
              const Icon = STEP_ICONS[status];
              return (
                <li key={step} class={status}>
                  <Icon role="img" aria-label={STEP_NAMES[status]} /> {step}
                </li>
              );
            })}
          </ol>
        </section>
      )}
      {thread && <Family thread={thread} />}
      <ComparisonLinks threadId={timeline.id} />
      <Facts timeline={timeline} />
      {timeline.diff.value && <button onClick={showDiff}>Show the turn's changes</button>}
    </aside>
  );
}

function Facts({ timeline }: { timeline: Timeline }): VNode {
  const [thread, usage] = [timeline.thread.value, entries.value.get(timeline.id)?.tokenUsage];
  const facts = {
    Folder: thread?.cwd,
    Model: thread?.model,
    Provider: thread?.modelProvider,
    Tokens: usage && `${amount(usage.inputTokens)} in, ${amount(usage.outputTokens)} out`,
    Cost: usage?.costUsd && `$${usage.costUsd.toFixed(2)}`,
  };
  return (
    <section>
      <h2 class="eyebrow">About</h2>
      <dl class="facts">
        {Object.entries(facts)
          .filter(([, value]) => value)
          .map(([name, value]) => (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ))}
      </dl>
    </section>
  );
}
