import * as z from "zod/mini";
import { isRecord } from "../internal/json.ts";

export type Schema<T> = z.ZodMiniType<T>;

/** A schema for each field of `T`. The compiler refuses one that is missing or does not fit. */
export type Shape<T> = T extends unknown ? { [K in keyof Required<T>]: Schema<T[K]> } : never;

/** An object of type `T`. It may have more fields. */
export function object<T>(shape: Shape<T>): Schema<T> {
  return z.object(shape as z.core.$ZodLooseShape) as Schema<unknown> as Schema<T>;
}

export const string = (): Schema<string> => z.string();
export const number = (): Schema<number> => z.number();
export const boolean = (): Schema<boolean> => z.boolean();
export const unknown = (): Schema<unknown> => z.unknown();

export const absent = (): Schema<undefined> => z.optional(z.never());

export const optional = <T>(schema: Schema<T>): Schema<T | undefined> => z.optional(schema);
export const nullable = <T>(schema: Schema<T>): Schema<T | null> => z.nullable(schema);
export const array = <T>(item: Schema<T>): Schema<T[]> => z.array(item);
export const record = <T>(value: Schema<T>): Schema<Record<string, T>> =>
  z.record(z.string(), value);
export const words = <const T extends string>(...values: T[]): Schema<T> => z.literal(values);

export const strings = (): Schema<string[]> => array(string());
export const maybeString = (): Schema<string | undefined> => optional(string());
export const maybeNumber = (): Schema<number | undefined> => optional(number());
export const maybeBoolean = (): Schema<boolean | undefined> => optional(boolean());
export const args = (): Schema<Record<string, unknown>> => record(unknown());

/** Says whether a value fits. Schemas only check: the value itself is what callers go on to use. */
export type Test = (value: unknown) => boolean;

/**
 * A schema's test. zod copies what it checks, at half the cost of parsing it, so plain fields are
 * tested straight from their definitions, and only the others go through zod.
 */
export function testOf(schema: z.core.$ZodType): Test {
  const { def } = (schema as z.core.$ZodTypes)._zod;
  if (def.type === "string") return isString;
  if (def.type === "number") return Number.isFinite;
  if (def.type === "literal") return (value) => def.values.includes(value as string);
  if (def.type !== "object") return (value) => z.safeParse(schema, value).success;

  const fields = Object.entries(def.shape).map(([name, field]) => {
    const { def } = (field as z.core.$ZodTypes)._zod;
    const optional = def.type === "optional";
    return { name, optional, test: testOf(optional ? def.innerType : field) };
  });
  return (value) => {
    if (!isRecord(value)) return false;
    for (const { name, optional, test } of fields) {
      const field = value[name];
      if (field === undefined ? !optional : !test(field)) return false;
    }
    return true;
  };
}

const isString: Test = (value) => typeof value === "string";

/** Says where a value departs from its schema, or nothing if it fits. */
export function findMismatch(schema: Schema<unknown>, value: unknown): string | undefined {
  return schema.safeParse(value).error?.issues.slice(0, 3).map((issue) => {
    const place = issue.path.length > 0 ? issue.path.join(".") : "the value";
    return `${place} is ${"expected" in issue ? `not of type ${issue.expected}` : "invalid"}`;
  }).join("; ");
}
