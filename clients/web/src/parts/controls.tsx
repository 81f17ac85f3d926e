// Small pieces that every view uses.

import { type Signal, signal } from "@preact/signals";
import { type LucideIcon, X } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";

import type { Standing } from "../state/board";
import { messageOf } from "../state/notices";
import { duration } from "../text/format";

const STANDINGS: Record<Standing, string> = {
  waiting: "Needs you",
  working: "Working",
  paused: "Paused",
  failed: "Failed",
  stopped: "Stopped",
  idle: "Idle",
};

const now = signal(Date.now());
setInterval(() => (now.value = Date.now()), 20_000);

export function Status({ standing, label = STANDINGS[standing] }: { standing: Standing; label?: string }): VNode {
  return <span class={`status ${standing}`}>{label.charAt(0).toUpperCase() + label.slice(1)}</span>;
}

export function Dot({ standing }: { standing: Standing }): VNode {
  return <span class={`status ${standing}`} role="img" aria-label={STANDINGS[standing]} />;
}

export function Ago({ seconds }: { seconds: number }): VNode {
  const ms = now.value - seconds * 1000;
  return (
    <time dateTime={new Date(seconds * 1000).toISOString()}>{ms < 60_000 ? "just now" : `${duration(ms)} ago`}</time>
  );
}

interface IconButtonProps {
  icon: LucideIcon;
  label: string;
  onClick: () => void;
}

export function IconButton({ icon: Icon, label, onClick }: IconButtonProps): VNode {
  return (
    <button type="button" class="icon" aria-label={label} title={label} onClick={onClick}>
      <Icon />
    </button>
  );
}

export function Empty({
  icon: Icon,
  title,
  children,
}: {
  icon: LucideIcon;
  title: string;
  children?: ComponentChildren;
}): VNode {
  return (
    <div class="empty">
      <Icon />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

interface TabsProps<T> {
  label: string;
  options: readonly T[];
  chosen: T;
  choose: (option: T) => void;
}

export function Tabs<T extends string>({ label, options, chosen, choose }: TabsProps<T>): VNode {
  return (
    <div class="tabs" role="group" aria-label={label}>
      {options.map((option) => (
        <button key={option} aria-pressed={option === chosen} onClick={() => choose(option)}>
          {option}
        </button>
      ))}
    </div>
  );
}

/** The props that tie a field to a signal. */
export function bound(state: Signal<string>): { value: string; onInput: (event: Event) => void } {
  return { value: state.value, onInput: (event) => (state.value = (event.target as HTMLInputElement).value) };
}

interface FormProps {
  action: string;
  isRisky?: boolean;
  submit: () => Promise<unknown>;
  children: ComponentChildren;
}

/** It is sent once at a time, and keeps its fields and shows the cause if that fails. */
export function Form({ action, isRisky, submit, children }: FormProps): VNode {
  const [isBusy, setBusy] = useState(false);
  const [problem, setProblem] = useState("");
  const onSubmit = (event: Event) => {
    event.preventDefault();
    if (isBusy) return;
    setBusy(true);
    setProblem("");
    submit()
      .catch((thrown) => setProblem(messageOf(thrown)))
      .finally(() => setBusy(false));
  };
  return (
    <form
      class="form"
      onSubmit={onSubmit}
      onKeyDown={(event) =>
        event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.currentTarget.requestSubmit()
      }
    >
      {children}
      {problem && (
        <p class="callout bad" role="alert">
          {problem}
        </p>
      )}
      <button class={isRisky ? "primary risky" : "primary"} aria-busy={isBusy}>
        {action}
      </button>
    </form>
  );
}

/** The one dialog that is open. */
export const dialog = signal<VNode | undefined>(undefined);

export function closeDialog(): void {
  dialog.value = undefined;
}

interface DialogProps {
  title: string;
  /** So that a stray space or Enter destroys nothing. */
  startsOnClose?: boolean;
  children: ComponentChildren;
}

export function Dialog({ title, startsOnClose, children }: DialogProps): VNode {
  const [element, titleId] = [useRef<HTMLDialogElement>(null), useId()];
  useLayoutEffect(() => {
    const shown = element.current;
    shown?.showModal();
    if (startsOnClose) shown?.querySelector<HTMLElement>(":scope > button:last-child")?.focus();
    // Closing gives the focus back.
    return () => shown?.close();
  }, []);
  return (
    <dialog ref={element} aria-labelledby={titleId} onCancel={closeDialog}>
      <h2 id={titleId}>{title}</h2>
      {children}
      <IconButton icon={X} label="Close" onClick={closeDialog} />
    </dialog>
  );
}

/** A form in a dialog, which closes once it has succeeded. */
export function FormDialog({ title, submit, ...form }: FormProps & { title: string }): VNode {
  return (
    <Dialog title={title} startsOnClose={form.isRisky}>
      <Form {...form} submit={() => submit().then(closeDialog)} />
    </Dialog>
  );
}
