// Runs one job on the Autohand CLI in the current folder: `npm start -- "PROMPT"`.
import process from "node:process";
import { createInterface } from "node:readline/promises";
import { Agent, SdkError } from "@isohand/sdk";
import { stdio } from "@isohand/sdk/stdio";

/** Asks on a terminal, and denies anywhere else. */
async function onPermission({ description }, { signal }) {
  if (!process.stdin.isTTY) return false;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  terminal.on("SIGINT", () => process.exit(130));
  try {
    return /^y/i.test(await terminal.question(`${description}\nAllow? [y/N] `, { signal }));
  } finally {
    terminal.close();
  }
}

const prompt = process.argv.slice(2).join(" ");
if (!prompt.trim()) {
  console.error('Usage: npm start -- "PROMPT"');
  process.exit(2);
}

let agent;
try {
  // npm runs scripts in the package's folder, and keeps the caller's in INIT_CWD.
  agent = await Agent.create({ transport: stdio({ cwd: process.env.INIT_CWD }), onPermission });
  const run = agent.send(prompt);
  for await (const event of run) {
    if (event.type === "tool_start") console.error(`> ${event.toolName}`);
    if (event.type === "message_update" && event.delta) console.log(event.delta);
  }
  const { changes, denied } = await run.wait();
  for (const { changeType, filePath } of changes.files) console.error(`${changeType}: ${filePath}`);
  for (const { tool } of denied) console.error(`denied: ${tool}`);
} catch (error) {
  if (!(error instanceof SdkError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await agent?.close();
}
