import { describe, expect, test } from "vitest";
import { AgentRunError, ConfigError, query, Runner } from "@isohand/sdk";
import { memory } from "@isohand/sdk/memory";
import { fakeCli } from "@isohand/sdk/testing";
import { call, collect, gate, rejection, typesOf, write } from "../support/helpers.ts";

/** A transport that counts the connections that are still open. */
function watched(backend) {
  const inner = memory(backend);
  const transport = {
    open: 0,
    async connect(session, signal) {
      const connection = await inner.connect(session, signal);
      transport.open++;
      connection.closed.then(() => transport.open--);
      return connection;
    },
  };
  return transport;
}

describe.each([
  ["Runner.run", async (options, prompt) => [(await Runner.run(options, prompt)).text], "Done."],
  [
    "Runner.runStream",
    (options, prompt) => collect(Runner.runStream(options, prompt)),
    "data: Done.",
  ],
  ["query", (options, prompt) => collect(query(prompt, options)), "Done."],
])("%s", (name, once, answer) => {
  test("takes an agent's options and a run's, and closes", async () => {
    const cli = fakeCli([write("a.txt", "alpha"), "Done."]);
    const transport = watched(cli);
    const events = [];
    const chunks = await once({
      transport,
      model: "small",
      context: { files: ["b.txt"] },
      onPermission: () => true,
      onEvent: (event) => events.push(event),
    }, "Write");
    expect(chunks.at(-1)).toBe(answer);
    expect(cli.files.get("a.txt")).toBe("alpha");
    expect(cli.launches).toMatchObject([{ model: "small" }]);
    expect(cli.requests.find(({ method }) => method === "prompt").params.message).toMatch("b.txt");
    expect(typesOf(events).filter((type) => type === "agent_end")).toHaveLength(1);
    expect(transport.open).toBe(0);
  });

  test("throws for a failed run, and closes", async () => {
    const transport = watched(fakeCli([{ error: { status: 401, message: "No." } }]));
    const error = await rejection(once({ transport }, "Hello"));
    expect(error).toBeInstanceOf(AgentRunError);
    expect([error.kind, transport.open]).toEqual(["auth", 0]);
  });

  test("throws for a failed start, and closes", async () => {
    const transport = watched(fakeCli([], { signedIn: false }));
    const error = await rejection(once({ transport }, "Hello"));
    expect([error.kind, transport.open]).toEqual(["not_signed_in", 0]);
  });

  test.each(["start", "run"])("a signal ends the %s", async (stage) => {
    const slow = gate();
    const transport = watched(
      stage === "run" ? fakeCli([slow.reply]) : { serve: () => void slow.reply() },
    );
    const controller = new AbortController();
    const ended = rejection(once({ transport, signal: controller.signal }, "Hello"));
    await slow.reached;
    controller.abort("enough");
    expect([await ended, transport.open]).toEqual(["enough", 0]);
  });

  test.each([
    [{ edits: "review" }, "Hello", `${name} cannot take edits: "review"`],
    [{ onPermission: "manual" }, "Hello", '"onPermission"'],
    [{ modle: "small" }, "Hello", 'Did you mean "model"?'],
    [{}, " ", "The prompt"],
  ])("refuses %j with %j before it starts anything", async (options, prompt, words) => {
    const cli = fakeCli();
    const error = await rejection(once({ transport: memory(cli), ...options }, prompt));
    expect(error).toBeInstanceOf(ConfigError);
    expect(error.message).toContain(words);
    expect(cli.launches).toEqual([]);
  });
});

describe("Runner.runStream", () => {
  const reading = (path) => call("read_file", { path });

  test("yields each tool's output or error, then the text", async () => {
    const cli = fakeCli([reading("a.txt"), reading("b.txt"), "Done."], {
      files: { "a.txt": "alpha" },
    });
    expect(await collect(Runner.runStream({ transport: memory(cli) }, "Read"))).toEqual([
      expect.stringMatching(/^tool_result: read_file -> .*alpha/s),
      expect.stringMatching(/^tool_result: read_file -> .*b\.txt/),
      "data: Done.",
    ]);
  });

  test("starts nothing until it is iterated, and closes when the consumer leaves", async () => {
    const cli = fakeCli([reading("a.txt"), gate().reply]);
    const transport = watched(cli);
    const chunks = Runner.runStream({ transport }, "Read");
    await new Promise((resolve) => setTimeout(resolve));
    expect(cli.launches).toEqual([]);
    for await (const _ of chunks) {
      expect(transport.open).toBe(1);
      break;
    }
    expect(transport.open).toBe(0);
  });

  test("a signal closes the agent though nobody is reading", async () => {
    const transport = watched(fakeCli([reading("a.txt"), gate().reply]));
    const controller = new AbortController();
    const chunks = Runner.runStream({ transport, signal: controller.signal }, "Read");
    await chunks.next();
    controller.abort("enough");
    await expect.poll(() => transport.open, { timeout: 10_000 }).toBe(0);
    expect(await rejection(collect(chunks))).toBe("enough");
  });
});
