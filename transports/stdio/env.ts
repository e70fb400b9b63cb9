import process from "node:process";
import { messageOf, StartupError } from "../../src/errors.ts";
import type { FindCliOptions } from "./options.ts";
import { onWindows } from "./platform.ts";

export type Env = Readonly<Record<string, string>>;

/** This process's variables with `overrides` laid over them. */
export function mergeEnv(overrides: FindCliOptions["env"] = {}, windows: boolean = onWindows): Env {
  const merged = new Map<string, string>();
  for (const [name, value] of [...ownVariables(), ...Object.entries(overrides)]) {
    // Windows ignores case, so `PATH` has to replace `Path`.
    const key = windows ? name.toUpperCase() : name;
    if (value === undefined) merged.delete(key);
    else merged.set(key, value);
  }
  return Object.fromEntries(merged);
}

function ownVariables(): [string, string | undefined][] {
  try {
    return Object.entries(process.env);
  } catch (cause) {
    throw new StartupError(`Could not read the environment: ${messageOf(cause)}`, { cause });
  }
}
