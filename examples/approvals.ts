// Lets the agent write documentation and run the tests, and nothing else.
// To make it real: use `transport: stdio()`, from "@isohand/sdk/stdio".
import { Agent, type PermissionHandler } from "@isohand/sdk";
import { memory } from "@isohand/sdk/memory";
import { fakeCli } from "@isohand/sdk/testing";

const cli = fakeCli([
  { tools: [{ name: "write_file", args: { path: "docs/usage.md", contents: "# Usage\n" } }] },
  { tools: [{ name: "run_command", args: { command: "npm test" }, output: "12 passed" }] },
  { tools: [{ name: "run_command", args: { command: "git push" } }] },
  "I wrote docs/usage.md and the tests pass, but I was not allowed to push.",
]);

const onPermission: PermissionHandler = ({ tool, context: { path, command } }) => {
  // Match the whole path and the whole command: "docs/../.env" also begins with "docs/".
  const allowed = tool === "write_file"
    ? /^docs\/[\w-]+\.md$/.test(path ?? "")
    : tool === "run_command" && command === "npm test";
  console.log(`${allowed ? "allow" : "deny "} ${tool}: ${command ?? path}`);
  return allowed;
};

await using agent = await Agent.create({ transport: memory(cli), onPermission });

const { text, changes, denied } = await agent.run("Write docs/usage.md, test, and push");
console.log(text);
console.log("Changed:", changes.files.map(({ filePath }) => filePath).join(", "));
console.log("Denied:", denied.map(({ tool, reason }) => `${tool} (${reason})`).join(", "));
