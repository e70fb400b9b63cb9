import {
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithToolCalls,
  readUIMessageStream,
  UI_MESSAGE_STREAM_HEADERS,
  validateUIMessages,
} from "ai";
import { describe, expect, test, vi } from "vitest";
import { toUIMessageStreamResponse } from "@isohand/sdk/ai-sdk";
import { onEngine } from "../engine/support.ts";
import { call, collect, gate, onFake, open, shell } from "../support/helpers.ts";
import { rawTurn } from "../support/raw_backend.ts";
import { BACKENDS, flood, hanging } from "./support.ts";

/** Parses and checks a response's chunks with the transport that `useChat` uses. */
const chunksOf = (response) =>
  new DefaultChatTransport({ fetch: () => Promise.resolve(response) })
    .sendMessages({ chatId: "chat", messages: [], trigger: "submit-message" });

/** The message that a page ends up with, which has to be one that it can send back. */
async function show(run, options) {
  const errors = [];
  const stream = await chunksOf(toUIMessageStreamResponse(run, options));
  const onError = (error) => errors.push(error.message);
  const message = (await collect(readUIMessageStream({ stream, onError }))).at(-1);
  if (message.parts.length > 0) await validateUIMessages({ messages: [message] });
  const parts = message.parts.filter(({ type }) => type !== "step-start");
  return { message, parts, errors, metadata: message.metadata };
}

describe.each(BACKENDS)("on %s, a page", (_, start) => {
  test("sees tool calls, reasoning and text in order, and the run's outcome", async () => {
    const text = 'It says "alpha".\n\ndata: [DONE]\n\n🙂';
    const { agent } = await start([call("read_file", { path: "a.txt" }), { thought: "Hm.", text }]);
    const { parts, errors, metadata } = await show(agent.send("Read it"));
    expect(parts).toMatchObject([
      {
        type: "dynamic-tool",
        toolName: "read_file",
        state: "output-available",
        input: { path: "a.txt" },
        output: "     1\talpha",
      },
      { type: "reasoning", text: "Hm.", state: "done" },
      { type: "text", text, state: "done" },
    ]);
    expect(errors).toEqual([]);
    expect(metadata).toMatchObject({
      status: "completed",
      sessionId: agent.sessionId,
      usage: { totalTokens: 240 },
    });
  });

  test("sees the reasoning behind a tool call once", async () => {
    const step = { ...call("read_file", { path: "a.txt" }), thought: "Look first." };
    const { agent } = await start([step, "Done."]);
    const { parts } = await show(agent.send("Read it"));
    expect(parts.filter(({ type }) => type === "reasoning"))
      .toMatchObject([{ text: "Look first.", state: "done" }]);
  });

  test("sees calls that failed, were denied or were forbidden", async () => {
    const tools = [...call("read_file", { path: "b.txt" }).tools, ...shell("npm test").tools];
    const { agent } = await start([{ tools }, "No luck.", shell("ls"), "Nor now."]);
    expect((await show(agent.send("Try"))).parts).toMatchObject([
      { state: "output-error", errorText: "File b.txt not found in workspace." },
      { state: "output-error", errorText: "Denied: Tool execution skipped by user." },
      { text: "No luck." },
    ]);
    await agent.setPlanMode(true);
    expect((await show(agent.send("Again"))).parts).toMatchObject([
      { input: { command: "ls" }, errorText: expect.stringMatching(/^Denied: .*plan mode/i) },
      { text: "Nor now." },
    ]);
  });

  test("sees a failed run as an error, in the route's words if it has any", async () => {
    const failure = { error: { status: 401, message: "Bad key" } };
    const { agent } = await start([failure, failure]);
    expect(await show(agent.send("Go"))).toMatchObject({
      parts: [],
      errors: [expect.stringContaining("Bad key")],
      metadata: { status: "failed" },
    });
    const { errors } = await show(agent.send("Go"), { onError: ({ kind }) => `Sorry (${kind}).` });
    expect(errors).toEqual(["Sorry (auth)."]);
  });

  test("is not asked to go on with a run that stopped after its tools", async () => {
    const { agent } = await start([call("read_file", { path: "a.txt" })]);
    const { message, metadata } = await show(agent.send("Go", { stopWhen: () => true }));
    expect(metadata.status).toBe("stopped");
    expect(lastAssistantMessageIsCompleteWithToolCalls({ messages: [message] })).toBe(false);
  });

  test.each(["aborted", "failed"])("has no call left spinning in a run that %s", async (status) => {
    const { tools, reached } = hanging();
    const { agent } = await start([call("hang")], { tools });
    const run = agent.send("Go");
    const shown = show(run);
    await reached;
    await (status === "aborted" ? run.abort() : agent.close());
    const { parts, errors, metadata } = await shown;
    expect(parts).toMatchObject([{ toolName: "hang", state: "output-error" }]);
    expect([metadata.status, errors.length]).toEqual([status, status === "failed" ? 1 : 0]);
  });

  test("that hangs up aborts the run, even if the route waits for it", async () => {
    const { reply, reached } = gate();
    const { agent } = await start([reply, "Next."]);
    const run = agent.send("Go");
    const result = run.wait();
    const reader = (await chunksOf(toUIMessageStreamResponse(run))).getReader();
    expect((await reader.read()).value).toEqual({ type: "start" });
    await reached;
    await reader.cancel();
    expect((await result).status).toBe("aborted");
    expect((await agent.run("And now?")).text).toBe("Next.");
  });
});

test("a reader that stalls holds the backend back, and then misses nothing", async () => {
  const { transport, progress } = flood(6000);
  const agent = await open({ transport });
  const response = toUIMessageStreamResponse(agent.send("Go"));
  let before;
  await vi.waitUntil(() => before === (before = progress.sent) && before > 0, { timeout: 10_000 });
  expect(progress.sent).toBeLessThan(4000);
  expect((await response.text()).match(/"delta":"w "/g)).toHaveLength(6000);
});

test("a response that is made too late for the run's history is an error", async () => {
  const run = (await open({ transport: flood(1100).transport })).send("Go");
  await run.wait();
  expect(await show(run)).toMatchObject({ parts: [], errors: [expect.stringMatching(/history/)] });
});

test("the engine's text arrives word by word, and each reply is a part of its own", async () => {
  const { agent } = await onEngine([{ ...call("nothing"), text: "One two." }, "Three."]);
  const chunks = await collect(await chunksOf(toUIMessageStreamResponse(agent.send("Go"))));
  expect(chunks.filter(({ type }) => type === "text-delta").map(({ id, delta }) => [id, delta]))
    .toEqual([["1", "One "], ["1", "two."], ["2", "Three."]]);
  expect(chunks.at(-1)).toEqual({ type: "finish", finishReason: "stop" });
});

test("a command that an approval replaced is shown as it ran", async () => {
  const onPermission = () => ({ alternative: "npm run lint" });
  const { agent } = await onFake([shell("rm -r src"), "Done."], { onPermission });
  expect((await show(agent.send("Go"))).parts)
    .toMatchObject([{ input: { command: "npm run lint" }, state: "output-available" }, {}]);
});

test("calls stay apart without steps, as in auto-mode, and when their ids repeat", async () => {
  const about = { toolId: "call_0", toolName: "look", args: {} };
  const transport = rawTurn(async (notify) => {
    await notify("hook.preTool", about);
    await notify("automode.iteration", { sessionId: "a", iteration: 1, actions: [] });
    await notify("toolStart", about);
    await notify("toolEnd", { ...about, success: true, output: "Seen." });
    await notify("messageEnd", { content: "Said only at the end." });
  });
  const { parts } = await show((await open({ transport })).send("Go"));
  expect(parts).toMatchObject([
    { errorText: expect.stringMatching(/^Denied/) },
    { output: "Seen." },
    { text: "Said only at the end." },
  ]);
  expect(parts[0].toolCallId).not.toBe(parts[1].toolCallId);
});

test("the response has the AI SDK's headers and last line", async () => {
  const { agent } = await onFake(["Hello."]);
  const response = toUIMessageStreamResponse(agent.send("Go"));
  const { connection: _, ...headers } = UI_MESSAGE_STREAM_HEADERS;
  expect(Object.fromEntries(response.headers)).toEqual(headers);
  expect(await response.text()).toMatch(/\n\ndata: \[DONE\]\n\n$/);
});

test("bad input is refused by name", async () => {
  const { agent } = await onFake(["Hello.", "Hello."]);
  expect(() => toUIMessageStreamResponse(agent.run("Go"))).toThrow(/agent\.send\(\)/);
  expect(() => toUIMessageStreamResponse(agent.send("Go"), { onEror() {} })).toThrow(/"onError"/);
});
