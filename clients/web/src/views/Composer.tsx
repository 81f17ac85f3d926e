// Where a turn is started, steered or stopped.

import { useSignal } from "@preact/signals";
import { ArrowUp, ImagePlus, Square, X } from "lucide-preact";
import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import type { protocol } from "rookery-sdk";

import { IconButton } from "../parts/controls";
import { ModelPicker } from "../parts/pickers";
import { draftOf } from "../state/drafts";
import { useKept, useKeptList } from "../state/kept";
import type { ModelChoice } from "../state/models";
import { attempt } from "../state/notices";
import { request } from "../state/server";
import type { Timeline } from "../state/timeline";
import { useMentions } from "./mentions";

const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const MAX_IMAGE_BYTES = 20 << 20;
/** On a touch screen Enter makes a new line, and a focused field brings up the keyboard. */
const hasKeyboard = matchMedia("(pointer: fine), (pointer: none)").matches;

export function Composer({ timeline }: { timeline: Timeline }): VNode {
  const { id: threadId, thread, openTurn } = timeline;
  const [draft, images] = [draftOf(threadId), useKeptList<string>(`images.${threadId}`)];
  // Sending the same draft again, after a reload that lost the answer, makes no second message.
  const messageId = useKept(`message.${threadId}`, "");
  const [model, isSending] = [useSignal<ModelChoice | undefined>(undefined), useSignal(false)];
  const [field, picker] = [useRef<HTMLTextAreaElement>(null), useRef<HTMLInputElement>(null)];
  const mentions = useMentions(draft, field, thread.value?.cwd);
  const isActive = thread.value?.status.type === "active";
  const isEmpty = !draft.value.trim() && images.value.length === 0;

  const send = async () => {
    if (isEmpty || isSending.value) return;
    const [text, sent] = [draft.value, images.value];
    const input: protocol.UserInput[] = sent.map((url) => ({ type: "image", url }));
    if (text.trim()) input.unshift({ type: "text", text });
    messageId.value ||= crypto.getRandomValues(new Uint32Array(4)).join("-");
    const clientId = messageId.value;
    isSending.value = true;
    try {
      await request("turn/start", { threadId, input, clientUserMessageId: clientId, ...model.value });
    } finally {
      isSending.value = false;
    }
    if (isActive && openTurn.value) timeline.steering.value = [...timeline.steering.value, { clientId, text }];
    if (draft.value.startsWith(text)) draft.value = draft.value.slice(text.length);
    images.value = images.value.filter((url) => !sent.includes(url));
    [messageId.value, model.value] = ["", undefined];
  };
  const stop = () => openTurn.value && attempt(request("turn/interrupt", { threadId, turnId: openTurn.value }));
  const attach = (files: FileList | null | undefined, event?: Event) => {
    if (!files?.length) return;
    event?.preventDefault();
    messageId.value = "";
    for (const file of files)
      attempt(dataUrl(file).then((url) => (images.value = [...new Set([...images.value, url])])));
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.isComposing || mentions.takes(event)) return;
    const hasControl = event.ctrlKey || event.metaKey;
    if (event.key === "." && hasControl) stop();
    if (event.key !== "Enter" || event.shiftKey || !(hasKeyboard || hasControl)) return;
    event.preventDefault();
    attempt(send());
  };

  return (
    <div
      class="card composer"
      onDragOver={(event) => event.preventDefault()}
      onDrop={(event) => attach(event.dataTransfer?.files, event)}
    >
      {mentions.list}
      <div class="attached">
        {images.value.map((url, place) => (
          <span key={place}>
            <img src={url} alt={`Image ${place + 1}`} />
            <IconButton
              icon={X}
              label="Remove the image"
              onClick={() => (images.value = images.value.filter((it) => it !== url))}
            />
          </span>
        ))}
      </div>
      <textarea
        ref={field}
        rows={2}
        aria-label="Message"
        placeholder={isActive ? "Steer the agent while it works" : "Write to the agent. @ mentions a file"}
        data-field
        data-first={hasKeyboard || undefined}
        value={draft.value}
        onInput={({ currentTarget }) => {
          [draft.value, messageId.value] = [currentTarget.value, ""];
          mentions.look();
        }}
        onKeyDown={onKeyDown}
        onPaste={(event) => attach(event.clipboardData?.files, event)}
        {...mentions.fieldProps}
      />
      <div class="buttons">
        <input
          ref={picker}
          type="file"
          accept={IMAGE_TYPES.join()}
          multiple
          hidden
          onChange={({ currentTarget }) => {
            attach(currentTarget.files);
            currentTarget.value = "";
          }}
        />
        <IconButton icon={ImagePlus} label="Attach images" onClick={() => picker.current?.click()} />
        <ModelPicker fallback={thread.value?.model ?? ""} chosen={model.value} choose={(it) => (model.value = it)} />
        <span class="grow" />
        {openTurn.value && (
          <button onClick={stop}>
            <Square /> Stop
          </button>
        )}
        <button class="primary" disabled={isEmpty} aria-busy={isSending.value} onClick={() => attempt(send())}>
          <ArrowUp /> {isActive ? "Steer" : "Send"}
        </button>
      </div>
    </div>
  );
}

function dataUrl(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    if (!IMAGE_TYPES.includes(file.type)) throw new Error(`${file.name} is not a PNG, JPEG, GIF or WebP image.`);
    if (file.size > MAX_IMAGE_BYTES) throw new Error(`${file.name} is larger than ${MAX_IMAGE_BYTES >> 20} MiB.`);
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });
}
