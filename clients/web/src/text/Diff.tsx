// Changes to files, with line numbers and syntax colours.

import { parsePatch, type StructuredPatch } from "diff";
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { protocol } from "rookery-sdk";

import { count, relativeTo, unmasked } from "./format";
import { highlight } from "./highlight";

const LINES_AT_ONCE = 300;
/** Further files start folded. */
const OPEN_FILES = 8;
const KINDS: Record<string, string> = { "+": "added", "-": "removed", " ": "kept" };

interface Line {
  /** One of `+`, `-` and a space, or anything else for a remark. */
  sign: string;
  text: string;
  number?: number;
}

interface File {
  path: string;
  remark?: string;
  lines: Line[];
}

export function Diff({ diff }: { diff: string }): VNode {
  const files = useMemo(() => filesOf(diff), [diff]);
  return <Files files={files} />;
}

export function Changes({ changes, cwd }: { changes: protocol.FileUpdateChange[]; cwd?: string }): VNode {
  const files = useMemo(() => changes.map((change) => fileOf(change, cwd)), [changes, cwd]);
  return <Files files={files} />;
}

export function Tally({ added, removed }: { added: number; removed: number }): VNode {
  return (
    <span class="tally">
      <span class="good">+{added}</span> <span class="bad">−{removed}</span>
    </span>
  );
}

function Files({ files }: { files: File[] }): VNode {
  return (
    <div class="diffs">
      {files.map((file, place) => (
        <FileDiff key={file.path} file={file} startsOpen={place < OPEN_FILES} />
      ))}
    </div>
  );
}

function FileDiff({ file: { path, remark, lines }, startsOpen }: { file: File; startsOpen: boolean }): VNode {
  const [limit, setLimit] = useState(LINES_AT_ONCE);
  const [isOpen, setOpen] = useState(startsOpen);
  const signed = (wanted: string) => lines.filter(({ sign }) => sign === wanted).length;
  const rows = useMemo(() => {
    return lines.slice(0, isOpen ? limit : 0).map(({ sign, text, number }) => (
      <div class={`line ${KINDS[sign] ?? "remark"}`}>
        <span class="number" aria-hidden="true">
          {number}
        </span>
        <span class="sign">{KINDS[sign] && sign}</span>
        <code>{highlight(unmasked(text.replace(/\r$/, "")), KINDS[sign] && path.split(".").pop())}</code>
      </div>
    ));
  }, [lines, limit, isOpen]);
  return (
    <details class="diff" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <code class="grow">{unmasked(path)}</code>
        {remark && <span class="quiet">{unmasked(remark)}</span>}
        <Tally added={signed("+")} removed={signed("-")} />
      </summary>
      {rows}
      {lines.length > limit && (
        <button class="more" onClick={() => setLimit(limit * 4)}>
          Show more of {count(lines.length - limit, "further line")}
        </button>
      )}
    </details>
  );
}

function filesOf(diff: string): File[] {
  try {
    return parsePatch(diff).map((patch) => {
      const name = patch.newFileName === "/dev/null" ? patch.oldFileName : patch.newFileName;
      const remark = patch.isBinary ? "binary" : patch.isDelete ? "deleted" : patch.isCreate ? "new" : undefined;
      return { path: name?.replace(/^[ab]\//, "") ?? "", remark, lines: linesOf(patch) };
    });
  } catch {
    // The server cuts a long diff short, which no longer parses.
    return [{ path: "Changes", lines: diff.split("\n").map((line) => ({ sign: line[0] ?? "", text: line.slice(1) })) }];
  }
}

/** The `diff` of a new or deleted file is its content. */
function fileOf({ path: whole, kind, diff }: protocol.FileUpdateChange, cwd?: string): File {
  const path = relativeTo(cwd, whole);
  if (kind.type === "update") {
    const remark = kind.move_path ? `moved to ${relativeTo(cwd, kind.move_path)}` : undefined;
    return { path, remark, lines: filesOf(diff).flatMap(({ lines }) => lines) };
  }
  const [sign, remark] = kind.type === "add" ? ["+", "new"] : ["-", "deleted"];
  const texts = diff ? diff.replace(/\n$/, "").split("\n") : [];
  return { path, remark, lines: texts.map((text, place) => ({ sign, text, number: place + 1 })) };
}

function linesOf({ hunks }: StructuredPatch): Line[] {
  return hunks.flatMap(({ lines, oldStart, newStart }, place) => {
    const numbered = lines.map((line): Line => {
      const [sign, text] = [line[0] ?? " ", line.slice(1)];
      if (sign === "-") return { sign, text, number: oldStart++ };
      if (sign === " ") oldStart++;
      return { sign, text, number: KINDS[sign] ? newStart++ : undefined };
    });
    return place === 0 ? numbered : [{ sign: "@", text: "⋯" }, ...numbered];
  });
}
