// The host as it runs: its throughput, what it waits for, and its supervision tree.

import type { ComponentChildren, VNode } from "preact";
import { useRef } from "preact/hooks";
import type { protocol } from "rookery-sdk";

import { Dot } from "../parts/controls";
import { usePolled } from "../parts/loading";
import { entries, type Standing, titleOf } from "../state/board";
import { request } from "../state/server";
import { amount, bytes, count, duration } from "../text/format";

type Status = protocol.ServerStatusResponse;

const POLL_MS = 1000;
const SAMPLES = 60;
const MAX_THREADS = 100;
const WORK: Record<protocol.ChildKind, string> = {
  modelCall: "Model call",
  command: "Command",
  terminal: "Terminal",
  patch: "Patch",
  checkpoint: "Checkpoint",
  delegation: "Waiting for sub-agents",
  tool: "Tool",
};

interface Sample {
  running: number;
  tokens: number;
  calls: number;
  waiting: number;
}

export function System(): VNode {
  const past = useRef<{ status?: Status; samples: Sample[] }>({ samples: [] });
  const survey = async () => {
    const status = await request("server/status", {});
    const samples = [...past.current.samples, sample(status, past.current.status)].slice(-SAMPLES);
    past.current = { status, samples };
    const limits = status.scheduler.providers.map(({ provider: modelProvider }) =>
      // A provider that only another app has configured is unknown here.
      request("account/rateLimits/read", { modelProvider }).then(
        ({ rateLimits }) => rateLimits,
        () => undefined,
      ),
    );
    return { status, samples, limits: await Promise.all(limits) };
  };
  const { value, problem } = usePolled(survey, POLL_MS);
  return (
    <>
      <header class="bar">
        <h1 class="grow">System</h1>
        {value && (
          <span class="quiet small">
            Version {value.status.version} · up {duration(value.status.uptimeMs)} · sandbox: {value.status.sandbox}
          </span>
        )}
      </header>
      <div class="scroll board" tabIndex={0}>
        {problem && <p class="callout bad">{problem}</p>}
        {value && <Gauges status={value.status} samples={value.samples} />}
        {value && <Tree status={value.status} limits={value.limits} />}
      </div>
    </>
  );
}

/** A new host counts from zero. */
function sample(now: Status, before: Status | undefined): Sample {
  const rate = (total: keyof protocol.Totals) =>
    before?.pid === now.pid
      ? ((now.totals[total] - before.totals[total]) * 1000) / (now.uptimeMs - before.uptimeMs)
      : 0;
  const waiting = now.scheduler.providers.reduce((sum, provider) => sum + provider.waiting, 0);
  return { running: now.scheduler.runningTurns, tokens: rate("outputTokens"), calls: rate("modelCalls"), waiting };
}

function Gauges({ status: { totals }, samples }: { status: Status; samples: Sample[] }): VNode {
  const gauges: Array<[string, keyof Sample, string]> = [
    ["Running turns", "running", `${amount(totals.completedTurns)} completed, ${amount(totals.failedTurns)} failed`],
    ["Tokens / s", "tokens", `${amount(totals.outputTokens)} out, ${amount(totals.inputTokens)} in`],
    ["Model calls / s", "calls", `${amount(totals.modelCalls)} in all`],
    ["Rate-limit waits", "waiting", count(totals.failedModelCalls, "failed call")],
  ];
  return (
    <div class="gauges">
      {gauges.map(([name, field, note]) => {
        const values = samples.map((it) => it[field]);
        const top = Math.max(1, ...values);
        const at = (place: number) => values[place - (SAMPLES - values.length)] ?? 0;
        return (
          <section key={field} class="card gauge">
            <h2 class="quiet">{name}</h2>
            <strong>{amount(values.at(-1) ?? 0)}</strong>
            <svg viewBox={`0 0 ${SAMPLES} 32`} preserveAspectRatio="none" aria-hidden="true">
              {Array.from({ length: SAMPLES }, (_, place) => {
                const height = 1 + (31 * at(place)) / top;
                return (
                  <rect
                    key={place}
                    x={place}
                    y={32 - height}
                    width={0.7}
                    height={height}
                    opacity={at(place) ? 1 : 0.3}
                  />
                );
              })}
            </svg>
            <p class="quiet small">{note}</p>
          </section>
        );
      })}
    </div>
  );
}

function Tree({ status, limits }: { status: Status; limits: Array<protocol.RateLimitSnapshot | undefined> }): VNode {
  const { pid, store, scheduler, restarts, connections, mcpServers, comparisons } = status;
  const urgency = (node: protocol.ThreadNode) => (node.lastFailure ? 2 : node.turnId ? 1 : 0);
  const threads = status.threads.toSorted((a, b) => urgency(b) - urgency(a));
  return (
    <section>
      <h2 class="eyebrow">Supervision tree</h2>
      <ul class="card tree">
        <Node name="Host" standing="working" note={`process ${pid} · ${count(connections.length, "connection")}`}>
          <Node
            name="Log writer"
            standing={store.queuedCommits > 0 ? "working" : "idle"}
            note={`${count(store.commits, "commit")} in ${count(store.syncs, "sync")} · ${bytes(store.diskBytes)}`}
            failure={store.failure}
          />
          <Node
            name="Scheduler"
            standing={scheduler.runningTurns > 0 ? "working" : "idle"}
            note={count(scheduler.runningTurns, "running turn")}
          >
            {scheduler.providers.map(({ provider, streaming, waiting }, place) => (
              <Node
                key={place}
                name={provider}
                standing={waiting > 0 ? "paused" : streaming > 0 ? "working" : "idle"}
                note={[`${streaming} streaming`, `${waiting} waiting`, ...usage(limits[place])].join(" · ")}
              />
            ))}
          </Node>
          <Node
            name="Supervisor"
            standing="working"
            note={`${count(threads.length, "loaded thread")} · ${count(restarts, "restart")}`}
          >
            {mcpServers.map(({ name, status, calls, restarts, lastFailure }, place) => (
              <Node
                key={place}
                name={`MCP server ${name}`}
                standing={calls > 0 ? "working" : "idle"}
                note={`${status} · ${count(restarts, "restart")}`}
                failure={lastFailure}
              />
            ))}
            {comparisons.map(({ comparisonId, variantsAtWork }) => (
              <Node
                key={comparisonId}
                name={<a href={`#/compare/${comparisonId}`}>Comparison</a>}
                standing="working"
                note={`${count(variantsAtWork, "variant")} at work`}
              />
            ))}
            {threads.slice(0, MAX_THREADS).map((node) => (
              <ThreadNode key={node.threadId} node={node} />
            ))}
            {threads.length > MAX_THREADS && (
              <Node name={`${threads.length - MAX_THREADS} more threads`} standing="idle" />
            )}
          </Node>
        </Node>
      </ul>
    </section>
  );
}

function usage(limits: protocol.RateLimitSnapshot | undefined): string[] {
  return [limits?.primary, limits?.secondary].flatMap((window) => {
    const left = (window?.resetsAt ?? 0) * 1000 - Date.now();
    return window ? `${window.usedPercent}% of a limit used${left > 0 ? `, resets in ${duration(left)}` : ""}` : [];
  });
}

function ThreadNode({ node }: { node: protocol.ThreadNode }): VNode {
  const { threadId, health, restarts, lastFailure, turnId, pendingApprovals, children } = node;
  const notes = [
    health !== "running" && health,
    restarts > 0 && count(restarts, "restart"),
    pendingApprovals > 0 && "waits for you",
  ];
  return (
    <Node
      name={<a href={`#/thread/${threadId}`}>{titleOf(entries.peek().get(threadId)?.thread)}</a>}
      standing={pendingApprovals > 0 ? "waiting" : turnId ? "working" : "idle"}
      note={notes.filter(Boolean).join(" · ")}
      failure={lastFailure}
    >
      {children.map((kind, place) => (
        <Node key={place} name={WORK[kind]} standing="working" />
      ))}
    </Node>
  );
}

interface NodeProps {
  name: ComponentChildren;
  standing: Standing;
  note?: string;
  failure?: string | null;
  children?: ComponentChildren;
}

function Node({ name, standing, note, failure, children }: NodeProps): VNode {
  return (
    <li>
      <div>
        <Dot standing={failure ? "failed" : standing} />
        <span class="clip">{name}</span>
        <span class="quiet small">{note}</span>
        {failure && <span class="bad small">{failure}</span>}
      </div>
      {children && <ul>{children}</ul>}
    </li>
  );
}
