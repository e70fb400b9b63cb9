// The command as a real process, with pipes or on a real terminal.
import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { bin, bundle, describeWith, findProgram, onNode, scratch } from "../support/programs.ts";
import { until } from "./support.ts";

const script = process.platform === "linux" ? findProgram("script") : undefined;
export const describeTerminal = describeWith("script from util-linux", script);

/** `ws` is CommonJS, and needs a `require` for Node's modules. */
const REQUIRE = `import { createRequire as makeRequire } from "node:module";
  const require = makeRequire(import.meta.url);`;

/** Bundles the command for this test file, and gives the words that start it on each runtime. */
export function commandLines() {
  if (!onNode) return {};
  const { folder, remove } = scratch("bin");
  const file = join(folder, "isohand.mjs");
  beforeAll(async () => {
    const source = new URL("../../src/command/mod.ts", import.meta.url);
    writeFileSync(file, await bundle(source, ["--platform=node", `--banner:js=${REQUIRE}`]));
  });
  afterAll(remove);
  const permissions = ["env", "read", "write", "run", "sys", "net=127.0.0.1"];
  return {
    node: [process.execPath, file],
    deno: [
      bin("deno"),
      "run",
      "--no-config",
      ...permissions.map((name) => `--allow-${name}`),
      file,
    ],
  };
}

export function launch([file, ...args], { env, cwd }) {
  const child = spawn(file, args, { cwd, env: { DENO_NO_UPDATE_CHECK: "1", ...env } });
  const seen = { out: "", err: "" };
  child.stdout.setEncoding("utf8").on("data", (text) => seen.out += text);
  child.stderr.setEncoding("utf8").on("data", (text) => seen.err += text);
  const done = new Promise((resolve, reject) => {
    child.on("error", reject).on("close", (code) => resolve({ code, ...seen }));
  });
  onTestFinished(() => (child.kill("SIGKILL"), done));
  return Object.assign(done, {
    child,
    seen,
    type: (text) => void child.stdin.write(text),
    shows: (text, times = 1) => until(() => seen.out + seen.err, text, times),
  });
}

/** All that the terminal shows arrives as `out`. */
export function launchOnTerminal(words, { env, cwd }) {
  const line = words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");
  return launch([script, "-qefc", `exec ${line}`, "/dev/null"], {
    cwd,
    env: { ...env, SHELL: "/bin/sh" },
  });
}
