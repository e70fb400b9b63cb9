import { expect, test, vi } from "vitest";
import { engine } from "@isohand/sdk/engine";
import { scriptedModel } from "@isohand/sdk/testing";
import { call } from "../support/helpers.ts";
import { engineTool, onEngine } from "./support.ts";

const work = () => vi.fn(() => Promise.resolve("done"));

test.each(["write", "function", undefined])("a tool with the effect %s is refused", (effect) => {
  const tools = [engineTool("deploy", effect, work())];
  expect(() => engine({ model: scriptedModel([]), tools })).toThrow(/"read", "edit" or "command"/);
});

test("a command that cannot take the user's alternative does not run", async () => {
  const run = work();
  const tools = [engineTool("deploy", "command", run, { command: "deploy --live" })];
  const onPermission = () => ({ decision: "alternative", alternative: "deploy --dry-run" });
  const { agent } = await onEngine([call("deploy"), "Done."], { tools }, { onPermission });
  await agent.run("Go");
  expect(run).not.toHaveBeenCalled();
});

test("under review, an edit that shows no change, or would undo another, is refused", async () => {
  const [blind, shown] = [work(), work()];
  const change = { filePath: "a", changeType: "create", proposedContent: "a" };
  const tools = [
    engineTool("blind", "edit", blind),
    engineTool("shown", "edit", shown, { change }),
  ];
  const script = [call("blind"), call("shown"), call("shown"), "Done."];
  const { agent } = await onEngine(script, { tools }, {
    edits: "review",
    permissionMode: "unrestricted",
  });
  const { changes, denied, toolCalls } = await agent.run("Go");
  expect(denied).toMatchObject([{ tool: "blind" }]);
  expect(toolCalls.at(-1).error).toMatch(/staged already/);
  await changes.accept();
  expect([blind.mock.calls.length, shown.mock.calls.length]).toEqual([0, 1]);
});
