import { spawn, spawnSync } from "node:child_process";
import { deferred, ignore } from "../../src/internal/async.ts";
import { onWindows } from "./platform.ts";
import { type Exit, type Spawner, untilBroken } from "./spawner.ts";

/** Starts processes on Node and Bun. */
export const nodeSpawner: Spawner = {
  unrestricted: true,

  async spawn({ file, args, cwd, env, verbatim = false }) {
    const child = spawn(file, args, {
      cwd,
      env,
      detached: !onWindows,
      windowsHide: true,
      windowsVerbatimArguments: verbatim,
    });
    const failure = new Promise((resolve) => child.on("error", resolve));
    if (child.pid === undefined) throw await failure;

    const { stdin, stdout, stderr } = child;
    const exited = deferred<Exit>();
    child.once("exit", (code, signal) => {
      exited.resolve({ exitCode: code ?? undefined, signal: signal ?? undefined });
    });
    for (const pipe of [stdin, stdout, stderr]) pipe.on("error", ignore);

    return {
      pid: child.pid,
      // At exit Node sets a paused stream flowing, and so loses it, unless it is being iterated.
      stdout: untilBroken(stdout),
      stderr: untilBroken(stderr),
      exited: exited.promise,
      write: (text) =>
        new Promise((resolve, reject) => {
          stdin.write(text, (error) => error ? reject(error) : resolve());
        }),
      endInput: () => void stdin.end(),
      kill: (signal) => void child.kill(signal),
      release() {
        for (const pipe of [stdin, stdout, stderr]) pipe.destroy();
        child.unref();
      },
    };
  },

  runSync(file, args) {
    const { status, stdout } = spawnSync(file, args, {
      encoding: "utf8",
      maxBuffer: Infinity,
      windowsHide: true,
    });
    return status === 0 ? stdout : undefined;
  },
};
