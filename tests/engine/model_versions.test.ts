import { expect, test } from "vitest";
import { engineTool, onEngine, partsModel } from "./support.ts";

const nested = (unified) => ({
  type: "finish",
  finishReason: { unified },
  usage: { inputTokens: { total: 5 }, outputTokens: { total: 2 } },
});
const flat = (finishReason) => ({
  type: "finish",
  finishReason,
  usage: { inputTokens: 5, outputTokens: 2 },
});

test.each([
  ["v2", flat, "AAAA"],
  ["v3", nested, "AAAA"],
  ["v4", nested, { type: "data", data: "AAAA" }],
])("a model of %s gets back what its provider attached", async (version, finish, data) => {
  const signed = { p: { signature: "s" } };
  const look = { type: "tool-call", toolCallId: "same", toolName: "look", input: "" };
  const model = partsModel(version, [
    { type: "reasoning-delta", id: "0", delta: "Hm." },
    { type: "reasoning-delta", id: "0", delta: "", providerMetadata: signed },
    { type: "text-start", id: "1" },
    { ...look, providerMetadata: signed },
    look,
    finish("tool-calls"),
  ], [{ type: "text-delta", id: "0", delta: "Done." }, finish("stop")]);
  const tools = [engineTool("look", "read", () => Promise.resolve("seen"))];
  const { agent } = await onEngine(model, { tools });

  const images = [{ data: "AAAA", mimeType: "image/png" }];
  expect(await agent.run("Go", { images })).toMatchObject({ usage: { totalTokens: 14 } });
  const [, user, assistant, results] = model.requests[1].prompt;
  expect(user.content[1]).toEqual({ type: "file", mediaType: "image/png", data });
  expect(assistant.content).toEqual([
    { type: "reasoning", text: "Hm.", providerOptions: signed },
    { ...look, input: {}, providerOptions: signed },
    { ...look, input: {}, toolCallId: expect.stringMatching(/^call_/) },
  ]);
  expect(results.content.map(({ toolCallId, output }) => [toolCallId, output])).toEqual(
    assistant.content.slice(1).map((
      { toolCallId },
    ) => [toolCallId, { type: "text", value: "seen" }]),
  );
});
