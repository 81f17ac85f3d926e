// Every agent at a glance, with those that wait for a person first.

import { useSignal } from "@preact/signals";
import { Archive, ArchiveRestore, Bird, GitFork, Plus, Search, SearchX, Workflow } from "lucide-preact";
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";

import { Ago, bound, dialog, Empty, FormDialog, IconButton, Status, Tabs } from "../parts/controls";
import { useLoaded } from "../parts/loading";
import { entries, type Entry, EVERY_SOURCE, listBoard, listed, loadPage, nextCursor, PAGE } from "../state/board";
import { type Standing, standingOf, titleOf } from "../state/board";
import { inbox } from "../state/inbox";
import { usable } from "../state/models";
import { attempt, notify } from "../state/notices";
import { request } from "../state/server";
import { amount, baseName } from "../text/format";
import { Asks } from "./Inbox";
import { shortcutOf } from "./keys";
import { showNewThread } from "./NewThread";
import { NoProvider } from "./Welcome";

const TYPING_MS = 150;
const GROUPS: Array<[string, Standing[]]> = [
  ["Needs you", ["waiting"]],
  ["Working", ["working"]],
  ["At rest", ["paused", "failed", "stopped", "idle"]],
];

export function Board(): VNode {
  const [search, shelf] = [useSignal(""), useSignal<"Current" | "Archived">("Current")];
  const [term, archived] = [search.value.trim(), shelf.value === "Archived"];
  return (
    <>
      <header class="bar">
        <h1 class="grow">Board</h1>
        <label class="search">
          <Search />
          <input type="search" aria-label="Search threads" placeholder="Search threads" data-field {...bound(search)} />
        </label>
        <Tabs
          label="Threads"
          options={["Current", "Archived"]}
          chosen={shelf.value}
          choose={(it) => (shelf.value = it)}
        />
        <button class="primary" onClick={showNewThread}>
          <Plus /> New thread
        </button>
      </header>
      <div class="split">
        <div class="scroll board">{term || archived ? <Found term={term} archived={archived} /> : <Current />}</div>
        {inbox.value.length > 0 && (
          <aside class="scroll aside inbox" aria-label="Inbox">
            <h2 class="eyebrow">Inbox</h2>
            <Asks />
          </aside>
        )}
      </div>
    </>
  );
}

function Current(): VNode {
  const limit = useSignal(PAGE);
  const groups = GROUPS.map(([name, standings]) => {
    const all = listed.value.filter((entry) => standings.includes(standingOf(entry)));
    // Rows that are at work would change places under the pointer.
    return { name, all: standings.includes("idle") ? all : all.sort((a, b) => b.thread.id.localeCompare(a.thread.id)) };
  });
  const cursor = nextCursor.value;
  const showMore = () => {
    limit.value += PAGE;
    if (cursor) attempt(loadPage(cursor));
  };
  if (listed.value.length === 0 && cursor === null && usable.value?.length) {
    return (
      <Empty icon={Bird} title="No agents yet">
        <p>
          Press <kbd>n</kbd> to give one a folder and a task.
        </p>
      </Empty>
    );
  }
  return (
    <>
      {usable.value?.length === 0 && <NoProvider />}
      {groups.map(({ name, all }) => (
        <Group
          key={name}
          name={name}
          shown={all.slice(0, limit.value)}
          total={name === "At rest" && cursor ? undefined : all.length}
        />
      ))}
      {(cursor || groups.some(({ all }) => all.length > limit.value)) && (
        <button class="more" onClick={showMore}>
          Show more
        </button>
      )}
    </>
  );
}

function Found({ term, archived }: { term: string; archived: boolean }): VNode {
  const limit = useSignal(PAGE);
  const found = useLoaded(() => find(term, archived, limit.value), [term, archived, limit.value], term ? TYPING_MS : 0);
  if (!found.value) return <p class={found.problem ? "callout bad" : "quiet"}>{found.problem ?? "Searching…"}</p>;
  const live = found.value.entries.map((entry) => entries.value.get(entry.thread.id) ?? entry);
  const shown = live.filter((entry) => entry.archived === archived);
  if (shown.length === 0)
    return <Empty icon={SearchX} title={term ? "No thread has those words" : "Nothing is archived"} />;
  return (
    <>
      <Group name={term ? "Found" : "Archived"} shown={shown} total={shown.length} snippets={found.value.snippets} />
      {live.length >= limit.value && (
        <button class="more" onClick={() => (limit.value += PAGE)}>
          Show more
        </button>
      )}
    </>
  );
}

/** By their titles, and then by what was said in them. */
async function find(term: string, archived: boolean, limit: number) {
  const query = { archived, limit, searchTerm: term, sourceKinds: EVERY_SOURCE, sortKey: "updated_at" } as const;
  const [titled, said] = await Promise.all([listBoard(query), term ? request("thread/search", query) : { data: [] }]);
  const snippets = new Map(said.data.map(({ thread, snippet }) => [thread.id, snippet]));
  titled.data.forEach(({ thread }) => snippets.delete(thread.id));
  const others =
    snippets.size > 0 ? await listBoard({ archived, limit, includedThreadIds: [...snippets.keys()] }) : undefined;
  return { entries: [...titled.data, ...(others?.data ?? [])], snippets };
}

interface GroupProps {
  name: string;
  shown: Entry[];
  total?: number;
  snippets?: Map<string, string>;
}

function Group({ name, shown, total, snippets }: GroupProps): VNode | null {
  if (shown.length === 0) return null;
  return (
    <section aria-label={name}>
      <h2 class="eyebrow">
        {name} <span class="quiet">{total}</span>
      </h2>
      <ul class="card rows">
        {shown.map((entry) => (
          <Row key={entry.thread.id} entry={entry} snippet={snippets?.get(entry.thread.id)} />
        ))}
      </ul>
    </section>
  );
}

/** In it, or in a sub-agent at any depth. */
function hasWorkLeft(entry: Entry): boolean {
  const subAgents = [...entries.peek().values()].filter(({ thread }) => thread.parentThreadId === entry.thread.id);
  return ["waiting", "working", "paused"].includes(standingOf(entry)) || subAgents.some(hasWorkLeft);
}

function Row({ entry, snippet }: { entry: Entry; snippet?: string }): VNode {
  const { thread, archived, tokenUsage } = entry;
  const parent = entries.peek().get(thread.parentThreadId ?? thread.forkedFromId ?? "")?.thread;
  const shelve = async () => {
    await request(archived ? "thread/unarchive" : "thread/archive", { threadId: thread.id });
    notify(`${archived ? "Restored" : "Archived"} “${titleOf(thread).slice(0, 60)}”.`);
  };
  const askAndShelve = () => {
    if (archived || !hasWorkLeft(entry)) return attempt(shelve());
    dialog.value = (
      <FormDialog title="Archive the thread" action="Stop and archive" isRisky submit={shelve}>
        <p>“{titleOf(thread).slice(0, 60)}” is not done. This stops it and its sub-agents.</p>
      </FormDialog>
    );
  };
  const Kind = thread.parentThreadId ? Workflow : thread.forkedFromId ? GitFork : undefined;
  return useMemo(
    () => (
      <li class="row" onKeyDown={(event) => shortcutOf(event) === "e" && askAndShelve()}>
        <Status standing={standingOf(entry)} />
        <a class="clip title" href={`#/thread/${thread.id}`} data-stop>
          {Kind && <Kind role="img" aria-label={thread.parentThreadId ? "Sub-agent" : "Fork"} />}
          {titleOf(thread)} <span class="quiet">{snippet ?? (parent && titleOf(parent))}</span>
        </a>
        <span class="details quiet">
          <span class="clip" title={thread.cwd}>
            {baseName((parent ?? thread).cwd)}
          </span>
          <span class="clip">{thread.model}</span>
          <span>{tokenUsage && `${amount(tokenUsage.totalTokens)} tokens`}</span>
          <Ago seconds={thread.updatedAt} />
        </span>
        <IconButton
          icon={archived ? ArchiveRestore : Archive}
          label={archived ? "Restore" : "Archive"}
          onClick={askAndShelve}
        />
      </li>
    ),
    [entry, snippet, parent],
  );
}
