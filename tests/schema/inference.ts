// Compiled by inference.test.ts, and never run.
import { type } from "arktype";
import * as v from "valibot";
import * as z from "zod";
import * as mini from "zod/mini";
import { type Agent, tool } from "../../mod.ts";

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true
  : false;
declare function gives<Wanted>(): <Got>(value: Promise<Got>) => Same<Got, Wanted>;
declare const agent: Agent;

const risks = {
  risks: [{ severity: "low | high", line: "integer | null", why: "a reason" }],
} as const;
const widened = { a: "number" };

export const inferred: true[] = [
  gives<{ a: number }>()(agent.runJson("", { schema: z.object({ a: z.number() }) })),
  gives<number>()(agent.runJson("", { schema: z.string().transform(Number), maxRetries: 1 })),
  gives<{ a: number }>()(agent.runJson("", { schema: mini.object({ a: mini.number() }) })),
  gives<{ a: number }>()(agent.runJson("", { schema: v.object({ a: v.number() }) })),
  gives<{ a: number }>()(agent.runJson("", { schema: type({ a: "number" }) })),
  gives<{ a: number; b: boolean[] }>()(agent.runJson("", { example: { a: "number", b: [true] } })),
  gives<{ risks: { severity: "low" | "high"; line: number | null; why: string }[] }>()(
    agent.runJson("", { example: risks }),
  ),
  gives<{ a: unknown }>()(agent.runJson("", { example: widened })),
  gives<unknown>()(agent.runJson("", { schema: { type: "number" } })),
  gives<number>()(agent.runJson<number>("", { schema: { type: "number" } })),
];

// @ts-expect-error: it needs a schema or an example.
agent.runJson("", {});

tool({
  name: "a",
  description: "a",
  input: v.object({ a: v.number() }),
  execute: ({ a }) => a * 2,
});
tool({ name: "a", description: "a", input: type({ a: "number" }), execute: ({ a }) => a * 2 });
