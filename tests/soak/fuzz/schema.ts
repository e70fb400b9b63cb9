import assert from "node:assert/strict";
import fc from "fast-check";
import * as s from "../../../src/protocol/schema.ts";
import { anywhere, junk, replaceNode } from "./values.ts";

const leaf = (build, fitting) =>
  fc.constant({ schema: build(), fitting, toString: () => `${build}` });
const wrapped = (inner, name, fit) =>
  inner.map((it) => ({
    schema: s[name](it.schema),
    fitting: fit(it.fitting),
    toString: () => `${name}(${it})`,
  }));

/** Any schema that the protocol's builders can make, with a value that fits it. */
const { aSchema } = fc.letrec((tie) => ({
  aSchema: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(
      leaf(s.string, "a"),
      leaf(s.number, 1),
      leaf(s.boolean, false),
      leaf(s.unknown, 0),
      leaf(s.absent, undefined),
      leaf(() => s.words("a", ""), "a"),
    ),
    wrapped(tie("aSchema"), "optional", (value) => value),
    wrapped(tie("aSchema"), "nullable", (value) => value),
    wrapped(tie("aSchema"), "array", (value) => [value]),
    wrapped(tie("aSchema"), "record", (value) => ({ key: value })),
    { weight: 4, arbitrary: tie("anObject") },
  ),
  anObject: fc.tuple(tie("aSchema"), tie("aSchema")).map(([a, b]) => ({
    schema: s.object({ a: a.schema, b: b.schema }),
    fitting: { a: a.fitting, b: b.fitting, extra: 1 },
    toString: () => `object(${a}, ${b})`,
  })),
}));

export const testAgreesWithZod = fc.property(
  aSchema,
  anywhere,
  // JSON.parse gives Infinity for 1e999.
  fc.oneof(junk, fc.constantFrom(undefined, Infinity)),
  ({ schema, fitting }, at, replacement) => {
    for (const value of [fitting, replaceNode(fitting ?? null, at, replacement)]) {
      assert.equal(s.testOf(schema)(value), !schema["~standard"].validate(value).issues);
    }
  },
);
