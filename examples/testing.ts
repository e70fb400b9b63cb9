// Tests your own code against `fakeCli`, with no process, login or network.
// To make it real: move the checks into your test runner, and pass `stdio()` in production.
import assert from "node:assert/strict";
import { Runner, type Transport } from "@isohand/sdk";
import { memory } from "@isohand/sdk/memory";
import { fakeCli } from "@isohand/sdk/testing";

/** Your code. It takes the transport, so that a test can choose it. Gives the changed paths. */
async function fixTypos(transport: Transport): Promise<string[]> {
  const { changes } = await Runner.run({
    transport,
    onPermission: ({ tool, context }) => tool === "write_file" && context.path === "README.md",
  }, "Correct the typos in README.md");
  return changes.files.map(({ filePath }) => filePath);
}

const write = (path: string, contents: string) => ({
  name: "write_file",
  args: { path, contents },
});

const cli = fakeCli([{ tools: [write("README.md", "Hello"), write(".env", "")] }, "Corrected."], {
  files: { "README.md": "Helo", ".env": "KEY=1" },
});
assert.deepEqual(await fixTypos(memory(cli)), ["README.md"]);
assert.deepEqual(Object.fromEntries(cli.files), { "README.md": "Hello", ".env": "KEY=1" });
console.log("ok: it edits README.md and nothing else");

const limited = fakeCli([{ error: { status: 429, message: "Slow down" } }]);
await assert.rejects(fixTypos(memory(limited)), { kind: "rate_limit" });
console.log("ok: it fails when the provider does");

await assert.rejects(fixTypos(memory(fakeCli([], { signedIn: false }))), /autohand login/);
console.log("ok: it says how to sign in");
