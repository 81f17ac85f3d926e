// The frame around every view.

import { computed, effect } from "@preact/signals";
import { Activity, Columns3, Inbox as InboxIcon, Keyboard, LayoutList, Plus, SunMoon, X } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useErrorBoundary, useRef } from "preact/hooks";

import { dialog, Dot, IconButton } from "../parts/controls";
import { listed, standingOf, titleOf } from "../state/board";
import { inbox } from "../state/inbox";
import { kept } from "../state/kept";
import { dismiss, messageOf, notices } from "../state/notices";
import { route } from "../state/route";
import { connection } from "../state/server";
import { count } from "../text/format";
import { Board } from "./Board";
import { Comparison } from "./Comparison";
import { Comparisons, NewComparison } from "./Comparisons";
import { Inbox } from "./Inbox";
import { listenForKeys, showKeys } from "./keys";
import { showNewThread } from "./NewThread";
import { System } from "./System";
import { Thread } from "./Thread";
import { SignIn } from "./Welcome";

const RECENT_THREADS = 14;
const PLACES = [
  { path: "", name: "Board", icon: LayoutList },
  { path: "inbox", name: "Inbox", icon: InboxIcon },
  { path: "compare", name: "Compare", icon: Columns3 },
  { path: "system", name: "System", icon: Activity },
];

const theme = kept("theme", "");
const waiting = computed(() => inbox.value.length);

effect(() => void (document.documentElement.dataset.theme = theme.value));
effect(() => void (document.title = waiting.value > 0 ? `(${waiting.value}) Rookery` : "Rookery"));

export function App(): VNode {
  useEffect(listenForKeys, []);
  const state = connection.value;
  if (state.status === "closed") return <SignIn problem={state.error?.message} />;
  return (
    <>
      <Sidebar />
      <Main key={route.value.join("/")} />
      <Notices isReconnecting={state.status === "reconnecting"} />
      {dialog.value}
    </>
  );
}

function Main(): VNode {
  const main = useRef<HTMLElement>(null);
  const [failure] = useErrorBoundary() as [unknown, () => void];
  useEffect(() => (main.current?.querySelector<HTMLElement>("[data-first]") ?? main.current)?.focus(), []);
  return (
    <main ref={main} tabIndex={-1}>
      {failure ? <p class="callout bad">This view failed: {messageOf(failure)}</p> : viewAt(route.value)}
    </main>
  );
}

function viewAt([place, id, parentId]: string[]): VNode {
  if (place === "thread" && id) return <Thread id={id} />;
  if (place === "compare" && id === "new") return <NewComparison parentId={parentId} />;
  if (place === "compare") return id ? <Comparison id={id} /> : <Comparisons />;
  if (place === "inbox") return <Inbox />;
  return place === "system" ? <System /> : <Board />;
}

function Sidebar(): VNode {
  return (
    <nav class="sidebar" aria-label="Views">
      <div class="brand">
        <img src="icon.svg" alt="" />
        <span class="grow">Rookery</span>
        <IconButton icon={Plus} label="Start a thread" onClick={showNewThread} />
      </div>
      {PLACES.map(({ path, name, icon: Icon }) => (
        <a key={path} class="place" href={`#/${path}`} aria-current={route.value[0] === path && "page"}>
          <Icon />
          <span class="grow">{name}</span>
          {path === "inbox" && waiting.value > 0 && <span class="badge">{waiting}</span>}
        </a>
      ))}
      <Recent />
      <div class="tools">
        <IconButton icon={SunMoon} label="Switch between light and dark" onClick={switchTheme} />
        <IconButton icon={Keyboard} label="Keyboard shortcuts" onClick={showKeys} />
      </div>
    </nav>
  );
}

function Recent(): VNode {
  const own = listed.value.filter(({ thread }) => !thread.parentThreadId).slice(0, RECENT_THREADS);
  return (
    <div class="recent">
      {own.length > 0 && <p class="eyebrow">Recent</p>}
      {own.map((entry) => (
        <a
          key={entry.thread.id}
          href={`#/thread/${entry.thread.id}`}
          aria-current={route.value[1] === entry.thread.id && "page"}
        >
          <Dot standing={standingOf(entry)} />
          <span class="clip">{titleOf(entry.thread)}</span>
        </a>
      ))}
    </div>
  );
}

/** Going back to the system's own scheme follows the system again. */
function switchTheme(): void {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  theme.value = theme.value === other ? "" : other;
}

function Notices({ isReconnecting }: { isReconnecting: boolean }): VNode {
  return (
    <div class="notices" role="status">
      {isReconnecting && <p class="notice status working">Reconnecting… Your draft is kept.</p>}
      {notices.value.map((notice) => (
        <p key={notice.text} class={notice.isProblem ? "notice problem" : "notice"}>
          <span class="grow">{notice.text}</span>
          <IconButton icon={X} label="Dismiss" onClick={() => dismiss(notice)} />
        </p>
      ))}
      <span class="unseen">{waiting.value > 0 && `${count(waiting.value, "request")} in the inbox`}</span>
    </div>
  );
}
