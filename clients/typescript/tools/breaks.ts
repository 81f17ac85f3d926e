// What a new schema would break in a client that was built on an old one.

import { isDeepStrictEqual } from "node:util";

import { definition, type Keywords, type Schema, type Shape, shapes } from "./shapes.js";

const ANNOTATIONS = ["default", "deprecated", "description", "examples", "title"];
const COMPARED = ["type", "const", "properties", "required", "additionalProperties", "items", "minimum", "maximum"];

/** Each line names a method, a place in it and the change. */
export function breaks(old: Keywords, next: Keywords): string[] {
  const [input, output] = [new Direction(old, next, "client"), new Direction(next, old, "server")];
  const fields = (schema: Schema | undefined) => (schema as Keywords).properties ?? {};
  const eachMethod = (map: string, compare: (before: Schema, after: Schema) => string[]) =>
    Object.entries(fields(definition(map, old))).flatMap(([method, before]) => {
      const after = fields(definition(map, next))[method];
      return after === undefined ? [`${method} is removed`] : compare(before, after).map((it) => `${method} ${it}`);
    });
  const call = (asking: Direction, answering: Direction) => (before: Schema, after: Schema) => [
    ...within("params", asking.changes(fields(before).params ?? true, fields(after).params ?? true)),
    ...within("result", answering.changes(fields(before).result ?? true, fields(after).result ?? true)),
  ];
  return [
    ...eachMethod("ClientRequestMap", call(input, output)),
    ...eachMethod("ServerRequestMap", call(output, input)),
    ...eachMethod("ServerNotificationMap", (before, after) => within("params", output.changes(before, after))),
  ];
}

/** Whatever one side may send, the other must accept. And no field that the old client knows may go. */
class Direction {
  /** The pairs under comparison, since a type may hold itself. */
  readonly #open: Array<[Schema, Schema]> = [];

  constructor(
    private readonly sentRoot: Keywords,
    private readonly acceptedRoot: Keywords,
    private readonly sender: "client" | "server",
  ) {}

  changes(old: Schema, next: Schema): string[] {
    return this.sender === "client" ? this.#misfits(old, next) : this.#misfits(next, old);
  }

  #misfits(sent: Schema, accepted: Schema): string[] {
    if (accepted === true || this.#open.some((pair) => pair[0] === sent && pair[1] === accepted)) return [];
    this.#open.push([sent, accepted]);
    const options = shapes(accepted, this.acceptedRoot);
    const found = shapes(sent, this.sentRoot).flatMap((shape) => {
      const tries = options.filter((option) => isKindOf(shape, option)).map((option) => this.#compare(shape, option));
      const verdict = this.sender === "client" ? "no longer accepts" : "may now be";
      return tries.sort((a, b) => a.length - b.length)[0] ?? [` ${verdict} ${describe(shape)}`];
    });
    this.#open.pop();
    return found;
  }

  #compare(sent: Shape, accepted: Shape): string[] {
    switch (sent.type) {
      case "null":
        return [];
      case "object":
        return [...limits(sent, accepted), ...(accepted.type ? this.#fields(sent, accepted) : [])];
      case "array":
        return [...limits(sent, accepted), ...this.#items(sent.items ?? true, accepted.items ?? true)];
      default:
        return limits(sent, accepted);
    }
  }

  #fields(sent: Shape, accepted: Shape): string[] {
    const [old, next] = this.sender === "client" ? [sent, accepted] : [accepted, sent];
    const others = accepted.additionalProperties ?? true;
    const names = new Set([sent, accepted].flatMap((shape) => Object.keys(shape.properties ?? {})));
    const field = (name: string): string[] => {
      if (old.properties?.[name] !== undefined && next.properties?.[name] === undefined) return [" is removed"];
      if (accepted.required?.includes(name) && !sent.required?.includes(name)) {
        return [this.sender === "client" ? " is now required" : " may now be absent"];
      }
      return this.#misfits(sent.properties?.[name] ?? false, accepted.properties?.[name] ?? others);
    };
    return [
      ...[...names].flatMap((name) => within(`.${name}`, field(name))),
      ...within(".*", this.#misfits(sent.additionalProperties ?? false, others)),
    ];
  }

  #items(sent: Schema | Schema[], accepted: Schema | Schema[]): string[] {
    const at = (items: Schema | Schema[], index: number) => (Array.isArray(items) ? (items[index] ?? false) : items);
    const length = Math.max([sent].flat().length, [accepted].flat().length);
    return Array.from({ length }, (_, index) =>
      within("[]", this.#misfits(at(sent, index), at(accepted, index))),
    ).flat();
  }
}

/** A keyword that this does not understand must stay as it is. */
function limits(sent: Shape, accepted: Shape): string[] {
  const changed = Object.keys(accepted)
    .filter((keyword) => !ANNOTATIONS.includes(keyword) && !COMPARED.includes(keyword))
    .filter((keyword) => !isDeepStrictEqual(Reflect.get(sent, keyword), Reflect.get(accepted, keyword)));
  if ((sent.minimum ?? -Infinity) < (accepted.minimum ?? -Infinity)) changed.push("minimum");
  if ((sent.maximum ?? Infinity) > (accepted.maximum ?? Infinity)) changed.push("maximum");
  return changed.map((keyword) => ` has another ${keyword}`);
}

function isKindOf(sent: Shape, accepted: Shape): boolean {
  const isType =
    !accepted.type || accepted.type === sent.type || (accepted.type === "number" && sent.type === "integer");
  const isValue = !("const" in accepted) || isDeepStrictEqual(sent.const, accepted.const);
  const [sentTag, acceptedTag] = [tag(sent), tag(accepted)];
  return isType && isValue && (acceptedTag === undefined || sentTag === acceptedTag);
}

/** What tells a variant of a union from the others. */
function tag({ properties = {} }: Shape): string | undefined {
  const constants = Object.entries(properties).flatMap(([name, field]) =>
    typeof field === "object" && "const" in field ? [`{${name}: ${JSON.stringify(field.const)}}`] : [],
  );
  return constants[0];
}

function describe(shape: Shape): string {
  return "const" in shape ? JSON.stringify(shape.const) : (tag(shape) ?? shape.type ?? "anything");
}

function within(place: string, changes: string[]): string[] {
  return changes.map((change) => place + change);
}
