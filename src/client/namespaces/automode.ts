import { messageOf, SdkError, UnsupportedError } from "../../errors.ts";
import { ignore } from "../../internal/async.ts";
import { aCount, aName, checkOptions, checkValue, type Rules } from "../../internal/options.ts";
import type { AgentEvent } from "../../protocol/events.ts";
import type { AutomodeLimits, AutomodeStatus } from "../../protocol/records.ts";
import { attach } from "../conversation.ts";
import type { Planned } from "../job.ts";
import type { Link } from "../link.ts";
import { type RequestOptions, RUN_RULES, type RunOptions } from "../options.ts";
import type { Run } from "../run.ts";
import type { Session } from "../session.ts";
import {
  bind,
  caller,
  direct,
  type Operations,
  refuseForeignSession,
  refuseReview,
} from "./operation.ts";

/** The options of an auto-mode run. */
export interface AutomodeOptions
  extends AutomodeLimits, Omit<RunOptions, "images" | "context" | "stopWhen"> {}

/** Repeats a task until the model declares it done. Tools need approval as in any other run. */
export interface Automode {
  /** Queues the task, and gives its run. Each iteration sees the task, and no earlier message. */
  start(prompt: string, options?: AutomodeOptions): Run;
  /** Where auto-mode stands. */
  status(options?: RequestOptions): Promise<AutomodeStatus>;
  /** Makes it wait once the running iteration is done. Rejects if it is not running. */
  pause(options?: RequestOptions): Promise<void>;
  /** Lets it go on. Rejects if it is not paused. */
  resume(options?: RequestOptions): Promise<void>;
  /** Ends it, and its run as `aborted`. Rejects if it is not running. */
  cancel(options?: RequestOptions): Promise<void>;
  /** The iterations that the latest auto-mode run has finished, first to last. */
  log(): AgentEvent<"automode_iteration">[];
}

const { images: _, context: __, stopWhen: ___, ...COMMON_RULES } = RUN_RULES;
const RULES: Rules<AutomodeOptions> = {
  ...COMMON_RULES,
  maxIterations: aCount,
  completionPromise: aName,
  checkpointInterval: aCount,
  maxRuntime: aCount,
};

/** Options that the CLI takes and does not honour. */
const PRETENDED = {
  useWorktree: "edits land in the workspace anyway. Make a worktree, and use it as cwd",
  maxCost: "it counts no cost. Use maxIterations or maxRuntime",
};

const CONTROLS: Operations<Omit<Automode, "start" | "log">> = {
  status: direct("automode.status"),
  pause: direct("automode.pause", ignore),
  resume: direct("automode.resume", ignore),
  cancel: direct("automode.cancel", ignore),
};

/** The CLI's own log is always empty. */
const logs = new WeakMap<Session, AgentEvent<"automode_iteration">[]>();

export function automode(session: Session): Automode {
  return {
    ...bind<Omit<Automode, "start" | "log">>(session, "automode", CONTROLS),
    start: (prompt, options = {}) => start(session, prompt, options),
    log: () => [...logs.get(session) ?? []],
  };
}

function start(session: Session, prompt: string, options: AutomodeOptions): Run {
  checkValue("The prompt", prompt, aName);
  for (const [name, reason] of Object.entries(PRETENDED)) {
    if (Object(options)[name] === undefined) continue;
    throw new UnsupportedError(`The CLI does not honour ${name}: ${reason}.`);
  }
  checkOptions("automode.start()", options, RULES);
  refuseReview(session, "Auto-mode");
  const {
    maxIterations,
    completionPromise,
    // Left alone, the CLI commits the whole working tree every fifth iteration, unasked.
    checkpointInterval = Number.MAX_SAFE_INTEGER,
    maxRuntime,
    ...rest
  } = options;
  const limits = { maxIterations, completionPromise, checkpointInterval, maxRuntime };
  let began = false;

  async function plan(link: Link): Promise<Planned> {
    refuseReadOnly(session);
    await refuseForeignSession(caller(session, link, false), link);
    return {
      kind: "automode",
      method: "automode.start",
      params: { prompt, ...limits, useWorktree: false },
      async after({ error }) {
        if (began) return await rejoin(session, link);
        if (error?.kind !== "backend") return;
        const remedy = "If an earlier one was killed, delete .autohand/automode.local.md.";
        const message = `${error.message} ${remedy}`;
        return { status: "failed", error: new SdkError("backend", message, { cause: error }) };
      },
    };
  }

  return session.submit(plan, {
    ...rest,
    onEvent(event): unknown {
      if (event.type === "automode_start") {
        began = true;
        logs.set(session, []);
      } else if (event.type === "automode_iteration") logs.get(session)?.push(event);
      return rest.onEvent?.(event);
    },
  });
}

/** The CLI writes these files itself, past its own plan mode and permissions. */
function refuseReadOnly({ modes }: Session): void {
  if (!modes.planMode && modes.permissionMode !== "restricted") return;
  throw new UnsupportedError(
    "Auto-mode writes AGENTS.md and AUTOMODE_CHANGELOG.md even in plan mode or when restricted. " +
      "Leave that mode first.",
  );
}

/** Each iteration begins an empty conversation, and the CLI stays in the last of them. */
async function rejoin(session: Session, link: Link): Promise<void> {
  if (!link.alive) return;
  await attach(link, session.sessionId).catch((error) => session.warn(messageOf(error)));
}
