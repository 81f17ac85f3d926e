// Approvals and questions, wherever they are shown.

import { Inbox as InboxIcon } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import type { protocol } from "rookery-sdk";

import { Empty } from "../parts/controls";
import { entries, titleOf } from "../state/board";
import { useTimeline } from "../state/following";
import { type Ask, type AskOf, hasJustShifted, inbox } from "../state/inbox";
import { notify } from "../state/notices";
import { Changes } from "../text/Diff";
import { unmasked } from "../text/format";
import { highlight } from "../text/highlight";
import { Link } from "../text/Markdown";
import { McpForm, Questions } from "./questions";

const MAX_SHOWN = 50;
const LASTING = "Always in this thread";

/** The plain yes, the plain no, and then any yes that lasts. */
type Choices = Array<[label: string, choose: () => void]>;

export function Inbox(): VNode {
  return (
    <>
      <header class="bar">
        <h1>Inbox</h1>
      </header>
      <div class="scroll">
        <div class="column">
          {inbox.value.length > 0 ? (
            <Asks />
          ) : (
            <Empty icon={InboxIcon} title="Nobody needs you">
              <p>Approvals and questions from every thread come here.</p>
            </Empty>
          )}
        </div>
      </div>
    </>
  );
}

/** Those of one thread and its sub-agents, or all. */
export function Asks({ threadId }: { threadId?: string }): VNode {
  const concerns = ({ params: { threadId: asker } }: Ask) =>
    !threadId || asker === threadId || entries.value.get(asker)?.thread.parentThreadId === threadId;
  const asks = inbox.value.filter(concerns);
  return (
    <div class="asks">
      {asks.slice(0, MAX_SHOWN).map((ask) => (
        <article key={ask.key} class="card ask" aria-label="Request" tabIndex={-1} data-stop onKeyDown={answerByKey}>
          {ask.params.threadId !== threadId && <Asker threadId={ask.params.threadId} />}
          <Body ask={ask} />
        </article>
      ))}
      {asks.length > MAX_SHOWN && <p class="quiet">{asks.length - MAX_SHOWN} more follow these.</p>}
    </div>
  );
}

/** No letter answers, or a word that was meant for the composer could. */
function answerByKey(event: KeyboardEvent): void {
  if (!(event.ctrlKey || event.metaKey) || event.repeat) return;
  const buttons = [...(event.currentTarget as Element).querySelectorAll<HTMLElement>("[data-key]")];
  const meant = buttons.find(({ dataset }) => dataset.key === event.key);
  if (!meant) return;
  event.preventDefault();
  meant.click();
}

function Asker({ threadId }: { threadId: string }): VNode {
  return (
    <a class="clip quiet" href={`#/thread/${threadId}`}>
      {titleOf(entries.value.get(threadId)?.thread)}
    </a>
  );
}

function Body({ ask }: { ask: Ask }): VNode {
  switch (ask.kind) {
    case "item/commandExecution/requestApproval": {
      const { kind, reason, command, cwd, availableDecisions, leavesSandbox } = ask.params;
      const running = leavesSandbox ? "Run this outside the sandbox?" : "Run this command?";
      const title = kind === "writeStdin" ? "Type this into a terminal?" : running;
      return (
        <Approval title={title} reason={reason} choices={decisions(availableDecisions, ask.answer)}>
          <pre class="subject">{highlight(unmasked(command), "sh")}</pre>
          <p class="quiet small">in {unmasked(cwd)}</p>
        </Approval>
      );
    }
    case "item/fileChange/requestApproval":
      return <Patch ask={ask} />;
    case "item/permissions/requestApproval": {
      const { permissions, reason } = ask.params;
      const choices: Choices = [
        ["Approve", () => ask.answer({ permissions, scope: "turn" })],
        ["Decline", () => ask.answer({ permissions: {} })],
        [LASTING, () => ask.answer({ permissions, scope: "session" })],
      ];
      return (
        <Approval title="Grant more access?" reason={reason} choices={choices}>
          <pre class="subject">{rightsIn(permissions).join("\n")}</pre>
        </Approval>
      );
    }
    case "item/tool/requestUserInput":
      return <Questions ask={ask} />;
    case "mcpServer/elicitation/request":
      return <Elicitation ask={ask} />;
  }
}

function Patch({ ask }: { ask: AskOf<"item/fileChange/requestApproval"> }): VNode {
  const { threadId, itemId, reason } = ask.params;
  const { rows, thread } = useTimeline(threadId);
  const item = rows.value.find(({ id }) => id === itemId)?.item.value;
  if (item?.type !== "fileChange") return <p class="quiet">Loading the changes…</p>;
  const choices: Choices = [
    ...decisions([], ask.answer),
    ["Allow any change to these files in this thread", () => ask.answer({ decision: "acceptForSession" })],
  ];
  return (
    <Approval title="Apply these changes?" reason={reason} choices={choices}>
      <Changes changes={item.changes} cwd={thread.value?.cwd} />
    </Approval>
  );
}

function Elicitation({ ask }: { ask: AskOf<"mcpServer/elicitation/request"> }): VNode {
  const { params, answer } = ask;
  const decline: Choices[number] = ["Decline", () => answer({ action: "decline" })];
  if (params.mode === "url") {
    const choices: Choices = [["Done", () => answer({ action: "accept" })], decline];
    return (
      <Approval title={`${params.serverName} asks you to open a page`} reason={params.message} choices={choices}>
        <Link address={params.url}>{unmasked(params.url)}</Link>
      </Approval>
    );
  }
  if (params._meta?.codex_approval_kind !== "mcp_tool_call")
    return <McpForm ask={ask} schema={params.requestedSchema} />;
  const choices: Choices = [
    ["Approve", () => answer({ action: "accept", content: {} })],
    decline,
    [
      "Allow any call of this tool in this thread",
      () => answer({ action: "accept", content: {}, _meta: { persist: "session" } }),
    ],
  ];
  return (
    <Approval title={`Call a tool of ${params.serverName}?`} reason={params.message} choices={choices}>
      <pre class="subject">{highlight(unmasked(JSON.stringify(params._meta.tool_params ?? {}, null, 2)), "json")}</pre>
    </Approval>
  );
}

interface ApprovalProps {
  title: string;
  reason: string | null;
  choices: Choices;
  children: ComponentChildren;
}

function Approval({ title, reason, choices, children }: ApprovalProps): VNode {
  return (
    <>
      <h2>{title}</h2>
      {children}
      {/* After the deed, so that a long reason cannot push it off the screen. */}
      {reason && <p>{unmasked(reason)}</p>}
      <div class="buttons">
        {choices.map(([label, choose], place) => (
          <button
            key={label}
            class={["primary", ""][place] ?? "lasting"}
            data-key={["Enter", "Backspace"][place]}
            onClick={(event) => isMeant(event) && choose()}
          >
            {label}
          </button>
        ))}
      </div>
    </>
  );
}

/** The second half of a double click, or a click on a request that has just left, would answer the one that moved up. */
function isMeant({ detail: clicks }: MouseEvent): boolean {
  if (clicks !== 1 || !hasJustShifted()) return clicks < 2;
  notify("The requests moved as you clicked, so none was answered.");
  return false;
}

function decisions(
  offered: protocol.ApprovalDecision[],
  answer: (response: protocol.ApprovalResponse) => void,
): Choices {
  const labelOf = (decision: protocol.ApprovalDecision) => {
    if (typeof decision === "string") return decision === "acceptForSession" ? LASTING : undefined;
    if (!("acceptWithExecpolicyAmendment" in decision)) return undefined;
    const words = unmasked(decision.acceptWithExecpolicyAmendment.execpolicy_amendment.join(" "));
    return `Always allow commands that start with “${words}”, in every thread`;
  };
  const lasting = offered.flatMap((decision): Choices => {
    const label = labelOf(decision);
    return label ? [[label, () => answer({ decision })]] : [];
  });
  return [
    ["Approve", () => answer({ decision: "accept" })],
    ["Decline", () => answer({ decision: "decline" })],
    ...lasting,
  ];
}

function rightsIn({ network, fileSystem }: protocol.PermissionSet): string[] {
  const named = (path: protocol.FileSystemPath) =>
    path.type === "path" ? path.path : path.type === "glob_pattern" ? path.pattern : JSON.stringify(path.value);
  const rights = [
    ...(network?.enabled ? ["use the network"] : []),
    ...(fileSystem?.read ?? []).map((path) => `read ${path}`),
    ...(fileSystem?.write ?? []).map((path) => `write ${path}`),
    ...(fileSystem?.entries ?? []).map(({ access, path }) => `${access} ${named(path)}`),
  ];
  return [...new Set(rights)].map(unmasked);
}
