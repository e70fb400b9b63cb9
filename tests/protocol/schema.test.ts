import { expect, test } from "vitest";
import * as s from "../../src/protocol/schema.ts";

test("testOf lets a field be missing wherever zod does, however the optional is wrapped", () => {
  const fits = s.testOf(s.object({ id: s.nullable(s.maybeString()) }));
  expect([{}, { id: null }, { id: "a" }, { id: 1 }].map(fits)).toEqual([true, true, true, false]);
});
