// Summarises several files, two at a time, each with a fresh agent. One failure stops no other job.
// To make it real: use `transport: stdio()`, from "@isohand/sdk/stdio".
import { AgentPool } from "@isohand/sdk";
import { memory } from "@isohand/sdk/memory";
import { fakeCli } from "@isohand/sdk/testing";

const files = ["cart.ts", "price.ts", "tax.ts"];

// The jobs reach the model in any order, so each reply looks at its prompt.
const cli = fakeCli(files.map(() => ({ messages }) => {
  const prompt = messages.at(-1)?.content ?? "";
  if (prompt.includes("cart")) return "Holds the items of an order.";
  if (prompt.includes("price")) return "Applies discounts.";
  return { error: { status: 429, message: "Too many requests" } };
}));

await using pool = await AgentPool.create({ transport: memory(cli), size: 2 });

const jobs = pool.batch(files, (agent, file) => agent.run(`Summarise ${file} in one line`));
for await (const job of jobs) {
  const outcome = job.status === "fulfilled" ? job.value.text : job.reason.message;
  console.log(`[${job.done}/${job.total}] ${job.input}: ${outcome}`);
}
