import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import process from "node:process";
import { expect, onTestFinished, test, vi } from "vitest";
import { call, collect, shell } from "../support/helpers.ts";
import { block, children, context, isRunning, PATIENTLY, project } from "./support.ts";

const start = children();

/** Starts a child, and a grandchild that ignores SIGTERM, and notes their pids. */
const FAMILY = `sleep 60 & a=$!; (trap '' TERM; exec sleep 60) & echo $a $! > p; mv p pids`;

async function pidsIn({ at, read }) {
  await expect.poll(() => existsSync(at("pids")), PATIENTLY).toBe(true);
  return read("pids").trim().split(" ");
}

test("run_command runs a shell line in a folder of the workspace, with no input", async () => {
  const { use, at } = project({ "sub/a": "" });
  const cwd = process.cwd();
  expect(await use("run_command", { command: "cat; pwd | cat", directory: "sub" })).toBe(
    `${at("sub")}\n`,
  );
  expect(process.cwd()).toBe(cwd);
  expect(await use("run_command", { command: "true" })).toContain("no output");
  expect(await use("run_command", { command: "pwd", directory: ".." })).toContain("leads outside");
  expect(await use("run_command", { command: "pwd", directory: "no" })).toContain("does not exist");
  expect(await use("run_command", { command: " " })).toContain("is empty");
  expect(await use("run_command", { command: "true", background: true })).toMatch(
    /^Error: [^]*background/,
  );
});

test("args stay text, and the line that is approved is the line that runs", async () => {
  const { use, plan } = project({ a: "" });
  const args = ["", "a b", "it's", "$(echo no)", "`echo no`", "*", "~", "; echo no", "\\", "é\n#"];
  expect(await use("run_command", { command: "printf '[%s]'\n", args }))
    .toBe(args.map((arg) => `[${arg}]`).join(""));
  expect(plan("run_command", { command: "ls", args: ["-l", "a b"] }).command).toBe("ls -l 'a b'");
});

test("a failure is an error with the output", async () => {
  const { use } = project();
  expect(await use("run_command", { command: "echo bad >&2; exit 3" }))
    .toBe("Error: The command exited with code 3.\nbad\n");
  expect(await use("run_command", { command: "kill -s KILL $$" })).toContain("ended by SIGKILL");
});

test("output streams while the command runs, in whole characters", async () => {
  const { agent, put } = project();
  const line =
    "printf 'a\\303'; until [ -e go ]; do sleep 0.02; done; printf '\\251'; printf b >&2";
  const seen = { stdout: "", stderr: "" };
  for await (const event of (await agent([shell(line), "Done."])).stream("Go")) {
    if (event.type !== "tool_update") continue;
    seen[event.stream] += event.output;
    put("go", "");
  }
  expect(seen).toEqual({ stdout: "aé", stderr: "b" });
});

test("long output keeps its start and end, and counts the rest", async () => {
  const run = (await project().agent([shell("seq 300000"), "Done."])).send("Go");
  const updates = (await collect(run)).filter(({ type }) => type === "tool_update");
  const [{ output }] = (await run.wait()).toolCalls;
  const all = Array.from({ length: 300_000 }, (_, n) => `${n + 1}\n`).join("");
  const gap = `\n[${all.length - 24_000} characters left out]\n`;
  expect(output).toBe(all.slice(0, 12_000) + gap + all.slice(-12_000));
  expect(updates.map((update) => update.output).join("")).toBe(output);
});

test("a timeout ends a command that never stops printing", async () => {
  const { use } = project({}, { commandTimeoutMs: 300 });
  expect(await use("run_command", { command: "yes" })).toMatch(/^Error: .*stopped after 300 ms/);
});

test("a timeout ends the whole tree", async () => {
  const world = project({}, { commandTimeoutMs: 1000 });
  expect(await world.use("run_command", { command: `${FAMILY}; echo up; wait` }))
    .toBe("Error: The command was stopped after 1000 ms.\nup\n");
  expect((await pidsIn(world)).filter(isRunning)).toEqual([]);
});

test("an abort ends the whole tree, even while a consumer is stuck", async () => {
  const world = project();
  const stop = new AbortController();
  const running = world.plan("run_command", { command: `echo up; ${FAMILY}; wait` })
    .run(context({ signal: stop.signal, report: () => new Promise(() => {}) }));
  const pids = await pidsIn(world);
  expect(pids.filter(isRunning)).toHaveLength(2);
  stop.abort(new Error("Stop."));
  await expect(running).rejects.toThrow("Stop.");
  expect(pids.filter(isRunning)).toEqual([]);
});

test("run.abort() ends the command", async () => {
  const world = project();
  const run = (await world.agent([shell("echo $$ > p; mv p pids; sleep 60")])).send("Go");
  const pids = await pidsIn(world);
  run.abort();
  expect((await run.wait()).status).toBe("aborted");
  expect(pids.filter(isRunning)).toEqual([]);
});

test("what a command leaves running is ended when it exits", async () => {
  const detach = process.platform === "linux" ? "setsid" : "";
  const pid = await project().use("run_command", { command: `${detach} sleep 60 & echo $!` });
  expect(pid).toMatch(/^\d+\n$/);
  expect(isRunning(pid)).toBe(false);
});

test.each(["exits", "is killed"])("a command ends when its host %s", async (how) => {
  const world = project();
  const host = start(["call", world.root, JSON.stringify(shell(`${FAMILY}; wait`).tools[0])]);
  const pids = await pidsIn(world);
  if (how === "exits") host.say("exit");
  else host.kill();
  await expect.poll(() => pids.filter(isRunning), { ...PATIENTLY, interval: 50 }).toEqual([]);
});

test("a command gets no credential unless env gives it, and never the model's key", async () => {
  const key = "sk-0123456789";
  const inherited = {
    T_API_KEY: "a",
    t_token: "b",
    T_DB_PASS: "c",
    T_URL: `x?k=${key}`,
    T_PROVIDER_API_KEY: "unknown-to-the-engine",
    T_HEADER: "x-api-key: unknown-to-the-engine",
    T_SHORT: "bin",
    T_REMOVED: "d",
    T_KEPT: "/usr/bin",
    GIT_CONFIG_KEY_99: "user.name",
  };
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const [name, value] of Object.entries(inherited)) vi.stubEnv(name, value);
  const before = { ...process.env };
  const env = { T_NPM_TOKEN: "given", T_REMOVED: undefined, T_MODEL: key };
  const output = await project({}, { env })
    .plan("run_command", { command: "env | grep -i -e ^t_ -e _99= | sort" })
    .run(context({ secrets: [key, "bin", ""] }));
  expect(output).toBe("GIT_CONFIG_KEY_99=user.name\nT_KEPT=/usr/bin\nT_NPM_TOKEN=given\n");
  expect({ ...process.env }).toEqual(before);
});

test("a scripted model repairs a failing test in a git repository", async () => {
  const { root, agent } = project({
    ".gitignore": "build/\n",
    "build/sum.mjs": "export function sum() {}\n",
    "src/sum.mjs": "export function sum(a, b) {\r\n  return a - b;\r\n}\r\n",
    "test.mjs": `import { equal } from "node:assert";
      import { sum } from "./src/sum.mjs";
      equal(sum(2, 3), 5);
      console.log("1 passed");`,
  });
  const git = (...args) => execFileSync("git", args, { cwd: root, encoding: "utf8" });
  git("init", "-q");
  git("-c", "core.autocrlf=false", "add", ".");

  // Each step works from what the one before it was really told.
  const step = (next) => ({ messages }) => next(messages.at(-1).content);
  let path;
  const result = await (await agent([
    call("run_command", { command: "node", args: ["test.mjs"] }),
    step((failure) => call("fff_grep", { query: /-1 == 5/.test(failure) ? "function sum" : "" })),
    step((found) => call("read_file", { path: path = /^(.*):1:/.exec(found)[1] })),
    step((text) => {
      const [line] = /(?<=\t) *return.*/.exec(text);
      return call("search_replace", { path, blocks: block(line, line.replace("-", "+")) });
    }),
    shell("node test.mjs"),
    step((output) => `Fixed: ${output.trim()}`),
  ])).run("Fix the failing test");

  expect(result).toMatchObject({ status: "completed", text: "Fixed: 1 passed" });
  expect(result.toolCalls.map(({ success }) => success)).toEqual([false, true, true, true, true]);
  expect(git("diff", "--numstat")).toBe("1\t1\tsrc/sum.mjs\n");
  expect(git("ls-files", "-o", "--exclude-standard")).toBe("");
});
