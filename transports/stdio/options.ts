import { isRecord } from "../../src/internal/json.ts";
import { aCount, listOf, type Rule, type Rules } from "../../src/internal/options.ts";

/** Where to look for the CLI. */
export interface FindCliOptions {
  /** The CLI's executable, absolute or relative to this process's directory. Default: search. */
  readonly cliPath?: string | undefined;
  /** Variables laid over this process's own. `undefined` removes one. */
  readonly env?: Readonly<Record<string, string | undefined>> | undefined;
}

/** Where and how to start the CLI. */
export interface StdioOptions extends FindCliOptions {
  /** The workspace that the agent works in. Default: this process's directory. */
  readonly cwd?: string | undefined;
  /** More arguments for the CLI, after the SDK's own. Other users can see them: pass no secret. */
  readonly args?: readonly string[] | undefined;
  /** The size of the longest message to accept from the CLI. Default: 64 MiB. */
  readonly maxMessageBytes?: number | undefined;
}

/** No process can be given a NUL, and Node's own refusal would quote the value. */
function isText(value: unknown): value is string {
  return typeof value === "string" && !value.includes("\0");
}

function isVariable([name, value]: [string, unknown]): boolean {
  return /^[^=]+$/.test(name) && isText(name) && (value === undefined || isText(value));
}

const aPath: Rule = ["a path, as a string", (value) => isText(value) && value.trim() !== ""];

export const findCliRules: Rules<FindCliOptions> = {
  cliPath: aPath,
  env: [
    'an object, each name without "=" and each value undefined or a string without NUL',
    (value) => isRecord(value) && Object.entries(value).every(isVariable),
  ],
};

export const stdioRules: Rules<StdioOptions> = {
  ...findCliRules,
  cwd: aPath,
  args: listOf(["a string without NUL", isText]),
  maxMessageBytes: aCount,
};
