import { Buffer } from "node:buffer";
import { resolve } from "node:path";
import { LimitError, StartupError, UnsupportedError } from "../../src/errors.ts";
import type { SessionOptions } from "../../src/session_options.ts";
import { mergeEnv } from "./env.ts";
import { locateCli } from "./find_cli.ts";
import type { StdioOptions } from "./options.ts";
import { inspect } from "./platform.ts";
import type { PrivateDir } from "./private_dir.ts";
import { secretsIn } from "./redact.ts";
import type { Command } from "./spawner.ts";

/** The CLI refuses a longer prompt file, and hides the reason. */
const MAX_PROMPT_BYTES = 1024 * 1024;

/** How to start the CLI for one session. */
export interface Launch extends Command {
  /** What must never reach a log or an error message. */
  readonly secrets: readonly string[];
}

/** Turns options into a command, and writes into `files` what cannot go on a command line. */
export function planLaunch(
  options: StdioOptions,
  session: SessionOptions,
  files: PrivateDir,
): Launch {
  const cwd = workspace(options.cwd);
  const env = mergeEnv(options.env);
  const file = locateCli(options.cliPath, env);
  const args = [
    ...flag("mode", "rpc"),
    ...flag("path", cwd),
    ...flag("model", session.model),
    ...flag("temperature", session.temperature),
    ...flag("thinking", session.thinking),
    ...promptFlag(session, files),
    ...options.args ?? [],
  ];
  return { file, args, cwd, env, secrets: secretsIn(env) };
}

/** One word, so that a value is never read as another flag. */
function flag(name: string, value: string | number | undefined): string[] {
  return value === undefined ? [] : [`--${name}=${value}`];
}

function workspace(cwd = "."): string {
  const path = resolve(cwd);
  const found = inspect(path);
  if (found === "hidden" || (found !== "missing" && found.isDirectory())) return path;
  const problem = found === "missing" ? "does not exist" : "is not a directory";
  throw new StartupError(`The workspace ${path} ${problem}. Set cwd to a directory that exists.`);
}

/** Always a file: given inline, text that looks like a path is replaced by that file's content. */
function promptFlag({ systemPrompt, instructions }: SessionOptions, files: PrivateDir): string[] {
  const replaces = systemPrompt !== undefined;
  // The CLI drops appended text when its prompt is replaced, so the two travel as one.
  const text = [systemPrompt, instructions].filter((part) => part?.trim()).join("\n\n");
  if (!text && replaces) {
    throw new UnsupportedError(
      "The CLI takes no blank systemPrompt. Give it text or leave it out.",
    );
  }
  if (!text) return [];
  if (Buffer.byteLength(text) > MAX_PROMPT_BYTES) {
    throw new LimitError(
      "The text of systemPrompt and instructions",
      "maxPromptBytes",
      MAX_PROMPT_BYTES,
    );
  }
  const name = replaces ? "system-prompt-file" : "append-system-prompt-file";
  return flag(name, files.write("prompt.md", text));
}
