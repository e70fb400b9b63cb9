// zod/mini and valibot leave JSON Schema to converters several times the size of this file. What is
// described here only guides the model: the schema itself does the validating.
import type { JsonSchema, StandardSchema } from "./resolve.ts";

/** The fields of a valibot schema and of a zod definition, which are much alike. */
interface Node {
  readonly _zod?: {
    readonly def: Node;
    readonly optin?: string;
    readonly pattern?: RegExp;
    readonly values: Set<unknown>;
  };
  readonly type: string;
  readonly kind?: string;
  readonly shape?: Record<string, Node>;
  readonly entries: Record<string, Node>;
  readonly options: Node[];
  readonly items: Node[];
  readonly values: unknown[];
  readonly literal?: unknown;
  readonly innerType?: Node;
  readonly wrapped?: Node;
  readonly element?: Node;
  readonly item: Node;
  readonly keyType?: Node;
  readonly key: Node;
  readonly valueType?: Node;
  readonly value: Node;
  readonly catchall?: Node;
  readonly rest?: Node;
  readonly left: Node;
  readonly right: Node;
  readonly in: Node;
  readonly out: Node;
  readonly getter: () => Node;
  readonly defaultValue?: unknown;
  readonly default?: unknown;
  readonly checks?: Node[];
  readonly pipe?: Node[];
  readonly check?: string;
  readonly format?: string;
  readonly pattern?: RegExp;
  readonly inclusive?: boolean;
  readonly minimum?: number;
  readonly maximum?: number;
  readonly length?: number;
  readonly requirement?: unknown;
  readonly description?: string;
}

type Visit = (node: Node) => JsonSchema;

/** Where every copy of zod keeps descriptions. */
type ZodGlobals = { __zod_globalRegistry?: { get(node: Node): Partial<Node> | undefined } };

const FORMATS: Readonly<Record<string, string>> = {
  email: "email",
  uuid: "uuid",
  url: "uri",
  date: "date",
  iso_date: "date",
  datetime: "date-time",
  iso_timestamp: "date-time",
};

/** The JSON Schema of the input of a zod 4 or valibot schema. Throws if it has none. */
export function describeByHand(schema: StandardSchema): JsonSchema {
  if (!("_zod" in schema) && schema["~standard"].vendor !== "valibot") {
    throw new Error("it lacks Standard JSON Schema");
  }
  const root = schema as unknown as Node;
  const open = new Set<Node>();
  const recursive = new Map<Node, string>();
  const $defs: Record<string, JsonSchema> = {};

  const visit: Visit = (node) => {
    if (open.has(node)) {
      if (node === root) return { $ref: "#" };
      if (!recursive.has(node)) recursive.set(node, `schema${recursive.size}`);
    } else {
      open.add(node);
      const described = withDetails(node, structureOf(node, visit));
      open.delete(node);
      if (!recursive.has(node)) return described;
      $defs[recursive.get(node)!] = described;
    }
    return { $ref: `#/$defs/${recursive.get(node)}` };
  };
  // The round trip drops the keywords that came out undefined.
  return JSON.parse(JSON.stringify({ ...visit(root), ...(recursive.size > 0 && { $defs }) }));
}

function structureOf(node: Node, visit: Visit): JsonSchema {
  const def = node._zod?.def ?? node;
  const { type } = def;
  const inner = def.innerType ?? def.wrapped;
  const rest = def.catchall ?? def.rest;
  if (inner) {
    const fallback = def.defaultValue ?? def.default;
    const described = /^null/.test(type)
      ? { anyOf: [visit(inner), { type: "null" }] }
      : visit(inner);
    return fallback === undefined ? described : { ...described, default: fallback };
  }
  if (type.includes("object")) {
    const fields = Object.entries(def.shape ?? def.entries);
    const required = fields.filter(([, field]) => !isOptional(field)).map(([name]) => name);
    const isStrict = type === "strict_object" || rest?.type === "never";
    return {
      type: "object",
      properties: Object.fromEntries(fields.map(([name, field]) => [name, visit(field)])),
      required: required.length > 0 ? required : undefined,
      additionalProperties: isStrict ? false : rest && visit(rest),
    };
  }
  if (type.includes("tuple")) {
    return { type: "array", prefixItems: def.items.map(visit), items: rest ? visit(rest) : false };
  }
  switch (type) {
    case "string":
    case "number":
    case "boolean":
    case "null":
      return { type };
    case "any":
    case "unknown":
      return {};
    case "never":
    case "undefined":
      return { not: {} };
    case "template_literal":
      return { type: "string", pattern: node._zod?.pattern?.source };
    case "literal":
      return { enum: def.values ?? [def.literal] };
    case "enum":
    case "picklist":
      return { enum: def.options ?? [...node._zod!.values] };
    case "array":
      return { type, items: visit(def.element ?? def.item) };
    case "record":
      return {
        type: "object",
        propertyNames: visit(def.keyType ?? def.key),
        additionalProperties: visit(def.valueType ?? def.value),
      };
    case "union":
    case "variant":
      return { anyOf: def.options.map(visit) };
    case "intersect":
    case "intersection":
      return { allOf: (def.options ?? [def.left, def.right]).map(visit) };
    case "pipe":
      return visit(def.in.type === "transform" ? def.out : def.in);
    case "lazy":
      return visit(def.getter());
  }
  throw new Error(`JSON has no ${type}`);
}

function isOptional({ _zod, type, wrapped }: Node): boolean {
  return _zod ? !!_zod.optin : !!wrapped && /^(exact_optional|optional|nullish)$/.test(type);
}

/** Adds the description, and the checks that JSON Schema has words for. */
function withDetails(node: Node, structure: JsonSchema): JsonSchema {
  const described = { ...structure };
  const note = node._zod && (globalThis as ZodGlobals).__zod_globalRegistry?.get(node)?.description;
  if (note) described.description = note;
  const def = node._zod?.def;
  const steps = def ? [def, ...(def.checks ?? []).map((check) => check._zod!.def)] : stepsOf(node);
  let isInput = true;
  for (const [at, step] of steps.entries()) {
    if (step.kind === "transformation" || (at > 0 && step.kind === "schema")) isInput = false;
    if (step.type === "description") described.description = step.description;
    else if (isInput && (step.check || step.kind === "validation")) {
      Object.assign(described, keywordsOf(step, described.type === "array" ? "Items" : "Length"));
    }
  }
  return described;
}

function stepsOf(node: Node): Node[] {
  return node.pipe?.flatMap(stepsOf) ?? [node];
}

function keywordsOf(step: Node, unit: string): JsonSchema {
  const name = step.format ?? step.check ?? step.type;
  const bound = step.requirement ?? step.minimum ?? step.maximum ?? step.length ?? step.value;
  switch (name) {
    case "non_empty":
      return { [`min${unit}`]: 1 };
    case "min_length":
    case "max_length":
      return { [name.slice(0, 3) + unit]: bound };
    case "length":
    case "length_equals":
      return { [`min${unit}`]: bound, [`max${unit}`]: bound };
    case "greater_than":
    case "gt_value":
    case "min_value":
      return { [step.inclusive || name === "min_value" ? "minimum" : "exclusiveMinimum"]: bound };
    case "less_than":
    case "lt_value":
    case "max_value":
      return { [step.inclusive || name === "max_value" ? "maximum" : "exclusiveMaximum"]: bound };
    case "multiple_of":
      return { multipleOf: bound };
    case "regex":
      return { pattern: (step.pattern ?? bound as RegExp).source };
  }
  if (/int(eger|32)?$/.test(name)) return { type: "integer" };
  return FORMATS[name] ? { format: FORMATS[name] } : {};
}
