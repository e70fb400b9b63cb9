import { tool } from "@isohand/sdk";
import { rawTurn } from "../support/raw_backend.ts";
import { engineTool, onEngine } from "../engine/support.ts";
import { gate, onFake } from "../support/helpers.ts";

const tools = [
  engineTool("read_file", "read", ({ path }) => {
    if (path !== "a.txt") throw new Error(`File ${path} not found in workspace.`);
    return Promise.resolve("     1\talpha");
  }),
  engineTool("run_command", "command", () => Promise.resolve("Ran."), { command: "npm test" }),
];

/** Two backends with the same tools: `read_file` finds only a.txt, and `run_command` asks. */
export const BACKENDS = [
  ["fakeCli", (script, options) => onFake(script, options, { files: { "a.txt": "alpha" } })],
  ["the engine", (script, options) => onEngine(script, { tools }, options)],
];

/** A host tool that never returns. `reached` resolves when it is called. */
export function hanging() {
  const { reached, reply } = gate();
  const input = { type: "object", properties: {} };
  return { reached, tools: [tool({ name: "hang", description: "Hangs", input, execute: reply })] };
}

/** A backend that sends `count` words as fast as it is let, and says how many have gone. */
export function flood(count) {
  const progress = { sent: 0 };
  const transport = rawTurn(async (notify) => {
    for (; progress.sent < count; progress.sent++) await notify("messageUpdate", { delta: "w " });
  });
  return { transport, progress };
}
