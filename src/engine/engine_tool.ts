import type { FileChange, ToolArgs } from "../protocol/records.ts";
import type { Skill, ToolDeclaration } from "../session_options.ts";

/** A tool that runs beside the engine, and whose effects need approval. */
export interface EngineTool extends ToolDeclaration {
  /**
   * A `read` runs unasked, in parallel with others, and in plan mode. An `edit` or a `command` asks
   * first and runs alone.
   */
  readonly effect: "read" | "edit" | "command";
  /** Where it works. The engine takes its folder and its skills from the first tool that has one. */
  readonly workspace?: {
    /** The folder's absolute path. */
    readonly root: string;
    /** A skill as text for the system prompt. Rejects with a `ConfigError` if there is none. */
    readSkill(skill: Skill): Promise<string>;
  };
  /**
   * Works out what a call would do, and changes nothing. `args` have passed `inputSchema`. A throw
   * here or from `run` reaches the model as the tool's error.
   */
  plan(args: ToolArgs): Action | Promise<Action>;
}

/** A tool call that is ready to run, once it is approved. */
export interface Action {
  /** For a command, the whole line that would run. */
  readonly command?: string;
  /** For an edit, what would change. With `edits: "review"`, `run` waits for `accept()`. */
  readonly change?: Omit<FileChange, "id">;
  /** Does it, and gives the text for the model. It must settle promptly once `signal` fires. */
  run(context: ActionContext): Promise<string>;
}

/** What a running action is given. */
export interface ActionContext {
  /** Fires when the run is aborted or the agent is closed. */
  readonly signal: AbortSignal;
  /** The model's keys, as far as the engine knows them. No child process may get them. */
  readonly secrets: readonly string[];
  /** Streams output as a `tool_update` event. Await it, so that a slow consumer sets the pace. */
  report(output: string, stream: "stdout" | "stderr"): Promise<void>;
}
