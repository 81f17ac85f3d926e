// One item of a timeline.

import type { Signal } from "@preact/signals";
import { Brain, Globe, Image, type LucideIcon, ScanSearch, Shrink, Terminal, Workflow, Wrench } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import type { protocol } from "rookery-sdk";

import { Status } from "../parts/controls";
import { inbox } from "../state/inbox";
import { Changes } from "../text/Diff";
import { duration, unmasked } from "../text/format";
import { Markdown } from "../text/Markdown";
import { Output } from "../text/Output";

const DELEGATIONS: Record<protocol.CollabAgentTool, string> = {
  spawnAgent: "Started a sub-agent",
  sendInput: "Wrote to a sub-agent",
  wait: "Waited for sub-agents",
  closeAgent: "Closed a sub-agent",
};

export function Item({
  item: { value: item },
  cwd,
}: {
  item: Signal<protocol.ThreadItem>;
  cwd?: string;
}): VNode | null {
  switch (item.type) {
    case "userMessage":
      return <div class="said">{item.content.map(part)}</div>;
    case "agentMessage":
      return (
        <div class="answer">
          <Markdown text={item.text} />
        </div>
      );
    case "plan":
    case "exitedReviewMode":
      return (
        <div class="card document">
          <p class="eyebrow">{item.type === "plan" ? "Proposed plan" : "Review"}</p>
          <Markdown text={item.type === "plan" ? item.text : item.review} />
        </div>
      );
    case "reasoning": {
      const text = [...item.summary, ...item.content].join("\n\n");
      return (
        <Step icon={Brain} title={item.completedAtMs === null ? "Thinking…" : "Reasoning"}>
          {text && <Markdown text={text} />}
        </Step>
      );
    }
    case "commandExecution":
      return (
        <Step
          icon={Terminal}
          title={
            <code>{unmasked(item.commandActions.length === 1 ? item.commandActions[0]!.command : item.command)}</code>
          }
          outcome={outcome(item, item.durationMs, item.exitCode)}
          startsOpen={item.status === "inProgress" || item.status === "failed"}
        >
          {item.aggregatedOutput && <Output text={item.aggregatedOutput} />}
        </Step>
      );
    case "fileChange":
      return (
        <div class="patch">
          <Changes changes={item.changes} cwd={cwd} />
          {item.status !== "completed" && outcome(item, null)}
        </div>
      );
    case "mcpToolCall":
    case "dynamicToolCall": {
      const [owner, result] =
        item.type === "mcpToolCall" ? [item.server, item.error ?? item.result] : [item.namespace, item.contentItems];
      return (
        <Step
          icon={Wrench}
          title={<code>{[owner, item.tool].filter(Boolean).join(".")}</code>}
          outcome={outcome(item, item.durationMs)}
        >
          <Output text={JSON.stringify({ arguments: item.arguments, result }, null, 2)} />
        </Step>
      );
    }
    case "collabAgentToolCall":
      return (
        <Step icon={Workflow} title={DELEGATIONS[item.tool]} outcome={outcome(item, null)}>
          {item.prompt && <p class="plain">{item.prompt}</p>}
          {item.receiverThreadIds.map((id) => (
            <p key={id}>
              <a href={`#/thread/${id}`}>Open the sub-agent</a> {item.agentsStates[id]?.message}
            </p>
          ))}
        </Step>
      );
    case "webSearch":
      return <Step icon={Globe} title={`Searched the web for ${item.query}`} />;
    case "imageView":
      return <Step icon={Image} title={`Looked at ${item.path}`} />;
    case "enteredReviewMode":
      return <Step icon={ScanSearch} title={`Reviewing ${item.review}`} />;
    case "contextCompaction":
      return item.abandoned ? null : <Step icon={Shrink} title="Summarised the conversation to make room" />;
  }
}

function part(input: protocol.UserInput): VNode {
  if (input.type === "text") return <p class="plain">{input.text}</p>;
  if (input.type !== "image") return <span class="chip">{"name" in input ? input.name : input.path}</span>;
  return input.url.startsWith("data:image/") ? (
    <img src={input.url} alt="Attached" />
  ) : (
    <span class="chip">{input.url}</span>
  );
}

function outcome(
  { id, status }: { id: string; status: protocol.ToolStatus | "interrupted" },
  ms: number | null,
  exitCode?: number | null,
): VNode {
  if (status === "inProgress") {
    const isAsked = inbox.value.some(({ params }) => "itemId" in params && params.itemId === id);
    return isAsked ? <Status standing="waiting" /> : <Status standing="working" label="Running" />;
  }
  if (status === "completed") return <span class="quiet">{ms !== null && duration(ms)}</span>;
  return <span class="bad">{exitCode ? `exit ${exitCode}` : status}</span>;
}

interface StepProps {
  icon: LucideIcon;
  title: ComponentChildren;
  outcome?: VNode;
  startsOpen?: boolean;
  children?: ComponentChildren;
}

/** What was open while it ran stays open, so that nothing vanishes from under a reader. */
function Step({ icon: Icon, title, outcome, startsOpen = false, children }: StepProps): VNode {
  const [isOpen, setOpen] = useState(startsOpen);
  return (
    <details class="step" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Icon />
        <span class="clip grow">{title}</span>
        {outcome}
      </summary>
      {isOpen && children && <div class="body">{children}</div>}
    </details>
  );
}
