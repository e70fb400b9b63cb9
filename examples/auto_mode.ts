// Repeats a task until the model says that it is done, or the iterations are used up.
// To make it real: use `transport: stdio()`, from "@isohand/sdk/stdio".
import { Agent } from "@isohand/sdk";
import { memory } from "@isohand/sdk/memory";
import { replay } from "@isohand/sdk/testing";
import transcript from "./fixtures/auto_mode.ts";

await using agent = await Agent.create({
  transport: memory(replay(transcript)),
  onPermission: ({ tool }) => tool === "write_file",
});

const run = agent.automode.start("Give each module in src/ a page in docs/", { maxIterations: 5 });
for await (const event of run) {
  if (event.type === "file_modified") console.log(`${event.changeType} ${event.filePath}`);
  if (event.type === "message_update" && event.delta) console.log(event.delta);
  if (event.type === "automode_iteration") console.log(`-- end of iteration ${event.iteration}`);
}

const { status, stopReason, turns } = await run.wait();
console.log(`${stopReason ?? status} after ${turns} iterations`);
