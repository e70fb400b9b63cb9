// Runs a fixture on another runtime. A fixture is a module whose default export takes JSON and gives
// JSON; it is bundled with the SDK's source. Put such tests in tests/runtimes, which only Node runs.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { bin, bundle, importMain, scratch, start } from "./programs.ts";

export { describeChromium, inChromium, openPage } from "./chromium.ts";
export { onNode } from "./programs.ts";
export { inWorkerd, serveWorker } from "./workerd.ts";

const COMMANDS = {
  node: [process.execPath],
  deno: [bin("deno"), "run", "--no-config", "--allow-net=127.0.0.1"],
  bun: [bin("bun"), "--no-install"],
};
/** `ws` is CommonJS, and needs a `require` for Node's modules. */
const REQUIRE = `import { createRequire as makeRequire } from "node:module";
  const require = makeRequire(import.meta.url);`;

/** Starts a fixture in a process, which may go on serving after it has given its `result`. */
export async function startIn(
  runtime: keyof typeof COMMANDS,
  fixture: URL,
  input: unknown = null,
  flags: string[] = [],
) {
  const code = await bundle(
    `${importMain(fixture)}
    console.log(JSON.stringify(await main(${JSON.stringify(input)}) ?? null));`,
    ["--platform=node", `--banner:js=${REQUIRE}`],
  );
  const { folder, remove } = scratch(runtime);
  try {
    const [command, ...args] = COMMANDS[runtime];
    writeFileSync(join(folder, "main.mjs"), code);
    const started = await start(command, [...args, ...flags, join(folder, "main.mjs")]);
    return { ...started, result: JSON.parse(started.line) };
  } finally {
    remove();
  }
}

/** Runs a fixture in a process, which must then exit cleanly by itself, and gives its result. */
export async function inProcess(...args: Parameters<typeof startIn>) {
  const { result, gone, output } = await startIn(...args);
  const code = await gone;
  if (code !== 0) throw new Error(`${args[0]} ended with ${code}: ${output()}`);
  return result;
}
