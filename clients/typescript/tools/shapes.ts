// A JSON Schema as a plain list of alternatives, so that two can be compared however they are spelled.

export type Schema = boolean | Keywords;

export interface Keywords {
  $ref?: string;
  allOf?: Schema[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  type?: string | string[];
  const?: unknown;
  enum?: unknown[];
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema;
  items?: Schema | Schema[];
  minimum?: number;
  maximum?: number;
  format?: string;
  definitions?: Record<string, Schema>;
}

/** One alternative. Without a `type` it may be anything. */
export interface Shape extends Omit<Keywords, "$ref" | "allOf" | "anyOf" | "oneOf" | "enum" | "definitions"> {
  type?: string;
}

export function shapes(schema: Schema, root: Keywords): Shape[] {
  if (typeof schema === "boolean") return schema ? [{}] : [];
  const { $ref, allOf = [], anyOf, oneOf, type, enum: values, ...rest } = schema;
  const nested = (part: Schema) => shapes(part, root);
  // A value matches one alternative of each of these.
  const unions: Array<Shape[] | undefined> = [
    $ref === undefined ? undefined : nested(definition($ref.replace("#/definitions/", ""), root)),
    type === undefined ? undefined : [type].flat().map((type) => ({ type })),
    values?.map((value) => ({ const: value })),
    anyOf?.flatMap(nested),
    oneOf?.flatMap(nested),
    ...allOf.map(nested),
  ];
  return unions
    .filter((union) => union !== undefined)
    .reduce((sofar, union) => sofar.flatMap((left) => union.flatMap((right) => both(left, right))), [withRange(rest)]);
}

export function definition(name: string, root: Keywords): Schema {
  const found = root.definitions?.[name];
  if (found === undefined) throw new Error(`the schema does not define ${name}`);
  return found;
}

function both(left: Shape, right: Shape): Shape[] {
  if (left.type && right.type && left.type !== right.type) return [];
  const properties = { ...left.properties, ...right.properties };
  const shape = { ...left, ...right, properties, required: [...(left.required ?? []), ...(right.required ?? [])] };
  // An `enum` lists null beside the values of its other type.
  return "const" in shape && shape.type && (shape.const === null) !== (shape.type === "null") ? [] : [shape];
}

/** Spells a format such as `uint32` as the range that it is. */
function withRange(shape: Shape): Shape {
  const { format = "", ...rest } = shape;
  const [matched, unsigned, width] = /^(u?)int(\d*)$/.exec(format) ?? [];
  if (!matched) return shape;
  const count = 2 ** Number(width || 64);
  return { minimum: unsigned ? 0 : -count / 2, maximum: (unsigned ? count : count / 2) - 1, ...rest };
}
