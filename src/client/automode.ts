import { aCount, aName, checkOptions, checkValue, type Rules } from "../internal/options.ts";
import type { AutomodeLimits } from "../protocol/records.ts";
import { RUN_RULES, type RunOptions } from "./options.ts";
import type { Run } from "./run.ts";
import type { Session } from "./session.ts";

/** The options of an auto-mode run. */
export interface AutomodeOptions
  extends AutomodeLimits, Omit<RunOptions, "images" | "context" | "stopWhen"> {}

/** Repeats a task until the model declares it done. */
export interface Automode {
  /** Queues the task, and gives its run. */
  start(prompt: string, options?: AutomodeOptions): Run;
}

const { images: _, context: __, stopWhen: ___, ...COMMON_RULES } = RUN_RULES;
const RULES: Rules<AutomodeOptions> = {
  ...COMMON_RULES,
  maxIterations: aCount,
  completionPromise: aName,
  checkpointInterval: aCount,
  maxRuntime: aCount,
};

export function automode(session: Session): Automode {
  return {
    start(prompt, options = {}): Run {
      checkValue("The prompt", prompt, aName);
      checkOptions("automode.start()", options, RULES);
      const { maxIterations, completionPromise, checkpointInterval, maxRuntime, ...rest } = options;
      const limits = { maxIterations, completionPromise, checkpointInterval, maxRuntime };
      // The CLI's worktree isolates nothing: edits land in the workspace all the same.
      const params = { prompt, ...limits, useWorktree: false };
      return session.submit({ kind: "automode", method: "automode.start", params }, rest);
    },
  };
}
