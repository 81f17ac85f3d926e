// A timeline, turn by turn. It scrolls from its end, so it stays there as it grows, and earlier pages move nothing.

import { GitFork, Undo2 } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useMemo, useRef } from "preact/hooks";
import type { protocol } from "rookery-sdk";

import { IconButton, Status } from "../parts/controls";
import type { Row, Timeline } from "../state/timeline";
import { duration } from "../text/format";
import { showFork, showRewind } from "./branching";
import { Item } from "./Item";

/** With `lastOnly`, as for a variant, the turns that it inherited are left out. */
export function Turns({ timeline, lastOnly }: { timeline: Timeline; lastOnly?: boolean }): VNode {
  useEffect(() => timeline.showHistory(), [timeline]);
  const byTurn = new Map<string, Row[]>();
  for (const row of timeline.rows.value) {
    if (!byTurn.has(row.turnId)) byTurn.set(row.turnId, []);
    byTurn.get(row.turnId)?.push(row);
  }
  const shown = [...byTurn].slice(lastOnly ? -1 : 0);
  const isActive = timeline.thread.value?.status.type === "active";
  return (
    <div class="scroll timeline" role="log" aria-label="Timeline" aria-busy={isActive} tabIndex={0}>
      <div class="column">
        {timeline.hasEarlier.value && shown.length === byTurn.size && <Earlier timeline={timeline} />}
        {shown.map(([turnId, rows]) => (
          <Turn
            key={turnId}
            timeline={timeline}
            rows={rows}
            turn={lastOnly ? undefined : timeline.turns.value.get(turnId)}
          />
        ))}
        <Steering timeline={timeline} />
      </div>
    </div>
  );
}

/** Only a turn that has changed is drawn again. */
function Turn({ timeline, rows, turn }: { timeline: Timeline; rows: Row[]; turn?: protocol.Turn }): VNode {
  const cwd = timeline.thread.peek()?.cwd;
  return useMemo(
    () => (
      <section class="turn">
        {rows.map(({ id, item }) => (
          <Item key={id} item={item} cwd={cwd} />
        ))}
        <Ending timeline={timeline} turn={turn} rows={rows} />
      </section>
    ),
    [rows.length, rows.at(-1), turn, cwd],
  );
}

function Steering({ timeline: { steering, rows } }: { timeline: Timeline }): VNode {
  const isRead = (clientId: string) =>
    rows.value.some(({ item }) => {
      const said = item.peek();
      return said.type === "userMessage" && said.clientId === clientId;
    });
  return (
    <div class="turn">
      {steering.value
        .filter(({ clientId }) => !isRead(clientId))
        .map(({ clientId, text }) => (
          <div key={clientId} class="said unread">
            <p class="plain">{text}</p>
            <p class="quiet small">The agent reads this after its current step.</p>
          </div>
        ))}
    </div>
  );
}

function Earlier({ timeline }: { timeline: Timeline }): VNode {
  const button = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    const watch = new IntersectionObserver(([seen]) => seen?.isIntersecting && timeline.loadEarlier());
    if (button.current) watch.observe(button.current);
    return () => watch.disconnect();
  }, [timeline]);
  return (
    <button ref={button} class="more" onClick={() => timeline.loadEarlier()}>
      {timeline.rows.value.length > 0 ? "Show earlier" : "Loading…"}
    </button>
  );
}

function Ending({ timeline, turn, rows }: { timeline: Timeline; turn?: protocol.Turn; rows: Row[] }): VNode | null {
  if (!turn) return null;
  if (turn.status === "inProgress") {
    const status = timeline.thread.value?.status;
    if (status?.type !== "active" || status.activeFlags.length > 0) return null;
    return (
      <Status
        standing="working"
        label={timeline.retrying.value ? `Trying again: ${timeline.retrying.value}` : "Working"}
      />
    );
  }
  return (
    <>
      {turn.error && <p class="callout bad">{turn.error.message}</p>}
      <div class="ending quiet">
        <span>
          {turn.status === "completed"
            ? `Done in ${duration(turn.durationMs ?? 0)}`
            : turn.status === "failed"
              ? "Failed"
              : "Interrupted"}
        </span>
        <IconButton icon={GitFork} label="Fork after this turn" onClick={() => showFork(timeline.id, turn.id)} />
        <IconButton
          icon={Undo2}
          label="Rewind to before this turn"
          onClick={() => showRewind(timeline.id, turn.id, rows)}
        />
      </div>
    </>
  );
}
