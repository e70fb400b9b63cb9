import { spawn, spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import process from "node:process";
import { createInterface } from "node:readline";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { engine } from "@isohand/sdk/engine";
import { memory } from "@isohand/sdk/memory";
import { scriptedModel } from "@isohand/sdk/testing";
import { workspaceTools } from "@isohand/sdk/workspace";
import { call, open } from "../support/helpers.ts";
import { bundle, scratch } from "../support/programs.ts";

/** A folder with these files, in a parent of its own that stands for the rest of the machine. */
export function project(files = {}, options = {}) {
  const { folder, remove } = scratch("workspace");
  onTestFinished(remove);
  const outside = realpathSync(folder);
  const root = join(outside, "root");
  const at = (name) => join(root, name);
  const put = (name, contents) => {
    mkdirSync(dirname(at(name)), { recursive: true });
    writeFileSync(at(name), contents);
  };
  mkdirSync(root);
  for (const [name, contents] of Object.entries(files)) put(name, contents);
  const tools = workspaceTools(root, options);

  const agent = (script, agentOptions = {}, store = undefined) =>
    open({
      transport: memory(engine({ model: scriptedModel(script), tools, store })),
      onPermission: () => true,
      ...agentOptions,
    });
  /** What the model is told when it makes one call. A failure begins with "Error: ". */
  async function use(name, args = {}, agentOptions = {}) {
    const { toolCalls } = await (await agent([call(name, args), "Done."], agentOptions)).run("Go");
    return toolCalls[0].success ? toolCalls[0].output : `Error: ${toolCalls[0].error}`;
  }
  const plan = (name, args) =>
    tools.find((tool) => tool.name === name).plan(args, { staged: new Map() });
  const read = (name) => readFileSync(at(name), "utf8");
  return { outside, root, at, put, read, tools, agent, use, plan };
}

/** What the engine gives an action, for a test that runs one itself. */
export const context = (more = {}) => ({
  signal: new AbortController().signal,
  secrets: [],
  report: () => Promise.resolve(),
  ...more,
});

export const block = (search, replace) =>
  `<<<<<<< SEARCH\n${search}\n=======\n${replace}\n>>>>>>> REPLACE\n`;

/** Whether a process is alive, and not merely waiting to be reaped. */
export function isRunning(pid) {
  const { stdout } = spawnSync("ps", ["-o", "stat=", "-p", `${Number(pid)}`], { encoding: "utf8" });
  return /^[^Z]/.test(stdout.trim());
}

/** Gives a way to start child.ts on this runtime. `setup` is a line for the shell that starts it. */
export function children() {
  const { folder, remove } = scratch("child");
  const file = join(folder, "child.mjs");
  const flags = process.versions.deno ? ["run", "-A", "--no-config"] : [];
  beforeAll(async () => {
    const external = ["--platform=node", "--external:yaml", "--external:smol-toml"];
    writeFileSync(file, await bundle(new URL("./child.ts", import.meta.url), external));
  });
  afterAll(remove);

  return (args, setup = ":") => {
    const words = [process.execPath, ...flags, file, ...args];
    const child = spawn("/bin/sh", ["-c", `${setup}; exec "$@"`, "sh", ...words], {
      stdio: ["pipe", "pipe", "inherit"],
    });
    const lines = [];
    createInterface({ input: child.stdout }).on("line", (line) => lines.push(line));
    const gone = new Promise((resolve) => child.on("close", resolve));
    const kill = () => (child.kill("SIGKILL"), gone);
    onTestFinished(kill);
    return { pid: child.pid, lines, gone, kill, say: (line) => child.stdin.write(`${line}\n`) };
  };
}

export const PATIENTLY = { timeout: 15_000, interval: 5 };
