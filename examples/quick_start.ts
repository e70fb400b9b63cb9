// Gives an agent a job, shows its progress, and prints the result.
// To make it real: use `transport: stdio()`, from "@isohand/sdk/stdio".
import { Agent } from "@isohand/sdk";
import { memory } from "@isohand/sdk/memory";
import { fakeCli } from "@isohand/sdk/testing";

const cli = fakeCli([
  { tools: [{ name: "read_file", args: { path: "README.md" } }] },
  "Tides is a command that prints the next high tide for a harbour.",
], { files: { "README.md": "# Tides\n\n`tides HARBOUR` prints the next high tide.\n" } });

await using agent = await Agent.create({ transport: memory(cli) });

const run = agent.send("What does this project do?");
for await (const event of run) {
  if (event.type === "tool_start") console.log(`> ${event.toolName}`);
  if (event.type === "message_update") console.log(event.delta);
}

const { status, turns, usage } = await run.wait();
console.log(`${status} in ${turns} turns, with ${usage?.totalTokens ?? "unknown"} tokens`);
