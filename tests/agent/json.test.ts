import { type } from "arktype";
import * as v from "valibot";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import * as z from "zod";
import * as mini from "zod/mini";
import { AgentRunError, ConfigError, SdkError, StructuredOutputError } from "@isohand/sdk";
import { call, gate, onFake, rejection, write } from "../support/helpers.ts";

const schema = z.object({ a: z.number() });
const tagged = (value) => `<result>${JSON.stringify(value)}</result>`;
const toldIn = ({ message }) => JSON.parse(/JSON Schema:\n(.*)/.exec(message)[1]);
const RISKS = { summary: "string", risks: [{ title: "string", severity: "low | medium | high" }] };

describe("runJson", () => {
  test.each([
    ["zod", { schema }],
    ["zod/mini", { schema: mini.object({ a: mini.number() }) }],
    ["valibot", { schema: v.object({ a: v.number() }) }],
    ["arktype", { schema: type({ a: "number" }) }],
    ["a JSON Schema", {
      schema: { type: "object", properties: { a: { type: "number" } }, required: ["a"] },
    }],
    ["an example", { example: { a: "number" } }],
    ["an example as the schema", { schema: { a: "number" } }],
  ])("tells the model %s, and asks again with the faults", async (_, options) => {
    const { agent, sent } = await onFake([tagged({ a: "1" }), 'See note [1]. Result: {"a":1}']);
    expect(await agent.runJson("Count", { ...options, name: "Tally" })).toEqual({ a: 1 });
    const [first, second] = sent("prompt");
    expect(first.message).toMatch(/^Count\n\n/);
    expect(toldIn(first)).toEqual(
      { title: "Tally", type: "object", properties: { a: { type: "number" } }, required: ["a"] },
    );
    expect(second.message).toMatch(/"a: .*number/i);
    expect(toldIn(second)).toEqual(toldIn(first));
  });

  test("gives the schema's output, from a schema that may be asynchronous", async () => {
    const { agent } = await onFake(['"21"']);
    const doubled = z.string().transform((text) => Promise.resolve(Number(text) * 2));
    expect(await agent.runJson("Count", { schema: doubled })).toBe(42);
  });

  test.each([[null], [false], [0], [""], [[1, 2]]])("gives a top-level %j", async (value) => {
    const { agent } = await onFake([tagged(value)]);
    expect(await agent.runJson("Say", { schema: z.unknown() })).toEqual(value);
  });

  test("opens the CLI's envelope when a backend passes it through", async () => {
    const value = { thought: "</result>", finalResponse: "```json", toolCalls: [] };
    const { agent } = await onFake([JSON.stringify({ finalResponse: tagged(value) })]);
    expect(await agent.runJson("Say", { schema: z.unknown() })).toEqual(value);
  });

  test.each([[undefined, 3], [0, 1], [1, 2]])("maxRetries %s ends after %i", async (max, count) => {
    const text = tagged({ summary: "", risks: [{ title: "", severity: "dire" }] });
    const { agent, sent } = await onFake(Array(5).fill(text));
    const error = await rejection(agent.runJson("Assess", { example: RISKS, maxRetries: max }));
    expect(error).toBeInstanceOf(StructuredOutputError);
    expect(error).toBeInstanceOf(SdkError);
    expect(error).toMatchObject({
      kind: "structured_output",
      text,
      result: { status: "completed" },
    });
    expect(error.issues).toEqual([expect.stringMatching(/^risks\.0\.severity: .*medium/)]);
    expect(error.message).toMatch(/maxRetries.*risks\.0\.severity/);
    expect(sent("prompt")).toHaveLength(count);
  });

  test("a failed run is not asked again", async () => {
    const { agent, sent } = await onFake(["No.", { error: { status: 429, message: "Later." } }]);
    const error = await rejection(agent.runJson("Count", { schema }));
    expect(error).toBeInstanceOf(AgentRunError);
    expect(error.kind).toBe("rate_limit");
    expect(sent("prompt")).toHaveLength(2);
  });

  test("a stopped run is not asked again", async () => {
    const { agent, sent } = await onFake([call("list_tree"), tagged({ a: 1 })]);
    const error = await rejection(agent.runJson("Count", { schema, stopWhen: () => true }));
    expect(error).toMatchObject({ kind: "structured_output", result: { status: "stopped" } });
    expect(sent("prompt")).toHaveLength(1);
  });

  test("a schema that throws is the cause", async () => {
    const { agent } = await onFake(["1"]);
    const cause = new Error("Broken");
    const broken = z.number().refine(() => {
      throw cause;
    });
    expect(await rejection(agent.runJson("Count", { schema: broken })))
      .toMatchObject({ kind: "handler", cause });
  });

  test("the signal covers a retry, and the next run works", async () => {
    const slow = gate();
    const { agent } = await onFake(["No.", slow.reply, "Next."]);
    const controller = new AbortController();
    const value = agent.runJson("Count", { schema, signal: controller.signal });
    await slow.reached;
    controller.abort("enough");
    expect(await rejection(value)).toBe("enough");
    expect((await agent.run("Go on")).text).toBe("Next.");
  });

  test("a retry has only what is left of timeoutMs", async () => {
    const now = performance.now.bind(performance);
    let skipped = 0;
    const clock = vi.spyOn(performance, "now").mockImplementation(() => now() + skipped);
    onTestFinished(() => clock.mockRestore());
    const { agent } = await onFake([() => (skipped = 600_000, "No."), gate().reply]);
    const error = await rejection(agent.runJson("Count", { schema, timeoutMs: 600_000 }));
    expect(error).toBeInstanceOf(AgentRunError);
    expect(error).toMatchObject({ kind: "timeout", cause: { timeoutMs: 600_000 } });
  });

  test("keeps its place in the queue, and a retry names its request", async () => {
    const { agent, sent } = await onFake(["No.", tagged({ a: 2 }), "Hello.", tagged({ a: 1 })]);
    const all = [agent.runJson("A", { schema }), agent.runJson("B", { schema }), agent.run("C")];
    expect(await Promise.all(all)).toMatchObject([{ a: 1 }, { a: 2 }, { text: "Hello." }]);
    expect(sent("prompt").map(({ message }) => message)).toEqual([
      expect.stringMatching(/^A\s+This is JSON request 1\./),
      expect.stringMatching(/^B\s+This is JSON request 2\./),
      "C",
      expect.stringMatching(/^Your answer to JSON request 1 /),
    ]);
  });

  test("does not ask again in another conversation", async () => {
    const { agent, sent } = await onFake(["No.", tagged({ a: 1 })]);
    const [error] = await Promise.all([rejection(agent.runJson("A", { schema })), agent.reset()]);
    expect(error).toMatchObject({ name: "StructuredOutputError", text: "No." });
    expect(sent("prompt")).toHaveLength(1);
  });

  test("sends images and context once", async () => {
    const { agent, sent } = await onFake(["No.", tagged({ a: 1 })]);
    const images = [{ data: "AAAA", mimeType: "image/png" }];
    await agent.runJson("Count", { schema, images, context: { files: ["a.txt"] } });
    const [first, second] = sent("prompt");
    expect(first).toMatchObject({ images, message: expect.stringContaining("- a.txt") });
    expect(Object.keys(second).sort()).toEqual(["message", "stopWhen"]);
  });

  test.each([tagged({ a: 1 }), "No."])("staged edits outlive the answer %s", async (answer) => {
    const options = { edits: "review", onPermission: () => true };
    const { agent, cli } = await onFake([write("a.txt", "alpha"), answer], options);
    expect(await agent.runJson("Write", { schema }).catch((error) => error.message))
      .toEqual(answer === "No." ? expect.stringContaining("result.changes") : { a: 1 });
    await agent.pendingChanges.accept();
    expect(cli.files.get("a.txt")).toBe("alpha");
  });

  test("spells no word that sets the CLI to work, and means the same", async () => {
    const { agent, sent } = await onFake([tagged({}), "No.", "No."]);
    const example = { address: "the @owner to runinstall", createdAt: "fix | addelete" };
    await rejection(agent.runJson("Who?", { example }));
    for (const prompt of sent("prompt")) {
      expect(prompt.message).not.toMatch(/@|add|create|fix|run|install|delete|write|please/i);
      expect(toldIn(prompt).properties).toEqual({
        address: { type: "string", description: example.address },
        createdAt: { enum: ["fix", "addelete"] },
      });
    }
  });

  test.each([
    [["string"], { type: "array", items: { type: "string" } }],
    [{ type: "bug | chore" }, { properties: { type: { enum: ["bug", "chore"] } } }],
    [{ title: "string" }, { properties: { title: { type: "string" } } }],
    [{ n: 1, items: [true] }, { properties: { items: { items: { type: "boolean" } } } }],
    [{ n: "integer|null" }, {
      properties: { n: { anyOf: [{ type: "integer" }, { type: "null" }] } },
    }],
    [{ type: "string", title: "Name" }, { type: "string", title: "Name" }],
    [{ enum: [1] }, { enum: [1] }],
  ])("reads the schema %j", async (given, meaning) => {
    const { agent, sent } = await onFake(["No."]);
    await rejection(agent.runJson("Say", { schema: given, maxRetries: 0 }));
    expect(toldIn(sent("prompt")[0])).toMatchObject(meaning);
  });

  test.each([
    [{}, '"schema" or "example"'],
    [{ schema, example: RISKS }, "not both"],
    [{ schema, maxRetries: -1 }, '"maxRetries"'],
    [{ schema, throwOnError: false }, '"throwOnError"'],
    [{ schema, onPermission: "manual" }, '"onPermission"'],
    [{ schema: { type: "string", name: "string" } }, 'Pass a shape as "example"'],
    [{ schema: { type: "string", title: "string" } }, 'Pass a shape as "example"'],
    [{ schema: {} }, '"$schema"'],
    [{ schema: { a: z.number() } }, "z.object"],
    [{ example: { a: new Date() } }, "plain JSON"],
    [{ schema: z.date() }, '"jsonSchema"'],
  ])("refuses bad options before the model is asked: %#", async (options, words) => {
    const { agent, sent } = await onFake(["Hello."]);
    const error = await rejection(agent.runJson("Count", options));
    expect(error).toBeInstanceOf(ConfigError);
    expect(error.message).toContain(words);
    expect((await agent.run("Go on")).text).toBe("Hello.");
    expect(sent("prompt")).toHaveLength(1);
  });
});
