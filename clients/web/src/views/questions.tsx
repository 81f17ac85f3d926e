// Requests that want more than a yes or a no.

import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import type { AskOf } from "../state/inbox";

type Option = { const: string; title?: string };

/** A field of an MCP form, which is a flat JSON Schema. */
interface Field {
  type?: string;
  title?: string;
  description?: string;
  default?: string | number | boolean | string[];
  enum?: string[];
  oneOf?: Option[];
  anyOf?: Option[];
  items?: Field;
  minimum?: number;
  maximum?: number;
}

interface AnswerFormProps {
  /** Names the request in a way that holds when it is asked again. */
  about: unknown[];
  send: (data: FormData) => void;
  children: ComponentChildren;
}

/** A half-given answer, secrets aside, outlasts a change of view, a lost connection and a reload. */
function AnswerForm({ about, send, children }: AnswerFormProps): VNode {
  const [form, key] = [useRef<HTMLFormElement>(null), `rookery.answer.${JSON.stringify(about)}`];
  const parts = () => [
    ...(form.current?.querySelectorAll<HTMLInputElement | HTMLOptionElement>("input:not([type=password]), option") ??
      []),
  ];
  const stateOf = (part: HTMLInputElement | HTMLOptionElement) => {
    if ("selected" in part) return { selected: part.selected };
    return ["radio", "checkbox"].includes(part.type) ? { checked: part.checked } : { value: part.value };
  };
  useLayoutEffect(() => {
    const states = JSON.parse(sessionStorage.getItem(key) ?? "[]") as object[];
    parts().forEach((part, place) => Object.assign(part, states[place]));
  }, [key]);
  const onSubmit = (event: Event) => {
    event.preventDefault();
    sessionStorage.removeItem(key);
    send(new FormData(event.currentTarget as HTMLFormElement));
  };
  const keep = () => sessionStorage.setItem(key, JSON.stringify(parts().map(stateOf)));
  return (
    <form ref={form} class="form" onInput={keep} onSubmit={onSubmit}>
      {children}
    </form>
  );
}

export function Questions({ ask: { params, answer } }: { ask: AskOf<"item/tool/requestUserInput"> }): VNode {
  const send = (data: FormData) => {
    const given = (id: string) => (data.getAll(id) as string[]).filter((text) => text.trim());
    answer({ answers: Object.fromEntries(params.questions.map(({ id }) => [id, { answers: given(id) }])) });
  };
  return (
    <AnswerForm about={[params.itemId]} send={send}>
      {params.questions.map(({ id, question, options, isOther, isSecret }) => (
        <fieldset key={id}>
          <legend>{question}</legend>
          {options?.map(({ label, description }) => (
            <label key={label} class="option">
              <input type="radio" name={id} value={label} />
              <span>
                {label} <span class="quiet">{description}</span>
              </span>
            </label>
          ))}
          {(isOther || !options?.length) && (
            <input
              name={id}
              type={isSecret ? "password" : "text"}
              aria-label="Your own answer"
              placeholder="Your own answer"
              autocomplete="off"
            />
          )}
        </fieldset>
      ))}
      <div class="buttons">
        <button class="primary">Answer</button>
        <button type="button" onClick={() => answer({ answers: {} })}>
          Skip
        </button>
      </div>
    </AnswerForm>
  );
}

export function McpForm({ ask, schema }: { ask: AskOf<"mcpServer/elicitation/request">; schema: unknown }): VNode {
  const { properties, required } = (schema ?? {}) as { properties?: Record<string, Field>; required?: string[] };
  const fields = Object.entries(properties ?? {});
  const send = (data: FormData) => {
    const values = fields.map(([name, field]) => [name, valueOf(field, data.getAll(name) as string[])] as const);
    ask.answer({ action: "accept", content: Object.fromEntries(values) });
  };
  return (
    <AnswerForm about={[ask.params.threadId, ask.params.message, schema]} send={send}>
      <h2>{ask.params.serverName} asks</h2>
      <p>{ask.params.message}</p>
      {fields.map(([name, field]) => (
        <label key={name} class={field.type === "boolean" ? "option" : ""}>
          <span>
            {field.title ?? name} <span class="quiet">{field.description}</span>
          </span>
          <Input name={name} field={field} required={required?.includes(name)} />
        </label>
      ))}
      <div class="buttons">
        <button class="primary">Answer</button>
        <button type="button" onClick={() => ask.answer({ action: "decline" })}>
          Decline
        </button>
      </div>
    </AnswerForm>
  );
}

function Input({ name, field, required }: { name: string; field: Field; required?: boolean }): VNode {
  if (field.type === "boolean") return <input type="checkbox" name={name} defaultChecked={field.default === true} />;
  const listing = field.items ?? field;
  const options = listing.oneOf ?? listing.anyOf ?? listing.enum?.map((value): Option => ({ const: value }));
  if (options) {
    return (
      <select name={name} required={required} multiple={field.type === "array"}>
        {field.type !== "array" && <option />}
        {options.map(({ const: value, title }) => (
          <option key={value} value={value} selected={[field.default].flat().includes(value)}>
            {title ?? value}
          </option>
        ))}
      </select>
    );
  }
  const shared = { name, required, defaultValue: field.default?.toString() };
  if (!isNumeric(field)) return <input {...shared} />;
  return (
    <input
      {...shared}
      type="number"
      min={field.minimum}
      max={field.maximum}
      step={field.type === "integer" ? 1 : "any"}
    />
  );
}

function isNumeric({ type }: Field): boolean {
  return type === "number" || type === "integer";
}

function valueOf(field: Field, given: string[]): unknown {
  if (field.type === "boolean") return given.length > 0;
  if (!given[0]) return undefined;
  return field.type === "array" ? given : isNumeric(field) ? Number(given[0]) : given[0];
}
