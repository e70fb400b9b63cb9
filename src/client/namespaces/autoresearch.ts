import { ConfigError, type SdkError } from "../../errors.ts";
import { ignore } from "../../internal/async.ts";
import {
  aBoolean,
  aCount,
  aName,
  anObject,
  checkOptions,
  listOf,
  oneOf,
  type Rule,
  type Rules,
  withFields,
} from "../../internal/options.ts";
import type {
  Attempt,
  AttemptDecision,
  AttemptReplay,
  AutoresearchSettings,
  AutoresearchStatus,
  ComparedAttempt,
  PruneReport,
} from "../../protocol/autoresearch_records.ts";
import { type RequestOptions, RUN_RULES, type RunOptions } from "../options.ts";
import { promptParams } from "../prompt.ts";
import type { Run } from "../run.ts";
import type { Session } from "../session.ts";
import {
  bind,
  type Call,
  caller,
  direct,
  type Operations,
  refuseForeignSession,
  refuseReview,
} from "./operation.ts";

/**
 * Improves a measured number, one experiment at a time, and records each in the workspace's `.auto`
 * folder. It needs a clean git repository that ignores `.autohand/`.
 */
export interface Autoresearch {
  /** Does `start()`, and then the model's whole loop of experiments, as one run. */
  run(options: AutoresearchSettings & RunOptions): Run;
  /**
   * Measures the baseline, or resumes what the workspace has stored, in which case any setting but
   * `objective` is refused. It runs no experiment: `instruction` is the prompt for that.
   */
  start(
    options: AutoresearchSettings & RequestOptions,
  ): Promise<AutoresearchStatus & { instruction: string; resumed: boolean }>;
  /** Where it stands. */
  status(options?: RequestOptions): Promise<AutoresearchStatus>;
  /** Marks it as paused, and keeps its records. To end a loop in progress, abort its run. */
  stop(options?: RequestOptions): Promise<AutoresearchStatus>;
  /** The baseline and every attempt, first to last. */
  history(options?: RequestOptions): Promise<Attempt[]>;
  /** Measures an attempt again in a worktree, with its `original` benchmark or the `current` one. */
  replay(
    attemptId: string,
    options?: RequestOptions & { evaluator?: "original" | "current" | undefined },
  ): Promise<AttemptReplay>;
  /** Decides again from stored measurements, for one attempt or else for all. */
  rescore(options?: RequestOptions & { attemptId?: string | undefined }): Promise<
    AttemptDecision[]
  >;
  /** Two attempts' measurements, side by side. */
  compare(
    leftAttemptId: string,
    rightAttemptId: string,
    options?: RequestOptions,
  ): Promise<{ left: ComparedAttempt; right: ComparedAttempt }>;
  /** The ids of the attempts that keep the constraints, and that no other beats on every metric. */
  pareto(options?: RequestOptions): Promise<string[]>;
  /** Keeps an attempt's artifacts from pruning, or with `pinned: false` stops doing so. */
  pin(attemptId: string, options?: RequestOptions & { pinned?: boolean | undefined }): Promise<
    void
  >;
  /** Lists the artifacts that are past `retention`. Only with `yes: true` does it delete them. */
  prune(options?: RequestOptions & { yes?: boolean | undefined }): Promise<PruneReport>;
}

type Started = Awaited<ReturnType<Autoresearch["start"]>>;

const aNumber: Rule = ["a number", Number.isFinite];
const direction = oneOf("lower", "higher");
const operator = oneOf("<", "<=", ">", ">=");

const RULES: Rules<AutoresearchSettings> = {
  objective: aName,
  maxIterations: aCount,
  measureCommand: aName,
  metricName: aName,
  metricUnit: aName,
  direction,
  checksCommand: aName,
  experimentTimeoutMs: aCount,
  filesInScope: listOf(aName),
  environmentAllowlist: listOf(aName),
  secondaryObjectives: listOf(withFields({ name: aName, unit: aName, direction })),
  constraints: listOf(withFields({ metricName: aName, operator, threshold: aNumber })),
  sampling: anObject,
  retention: anObject,
  subagents: anObject,
};
const NESTED_RULES = {
  sampling: { minSamples: aCount, maxSamples: aCount, confidenceThreshold: aNumber },
  retention: { maxArtifactBytes: aNumber, maxArtifactAgeDays: aNumber },
  subagents: { ideaGeneration: aBoolean, measurementAnalysis: aBoolean, finalization: aBoolean },
};
const BENCHMARK = ["measureCommand", "metricName", "metricUnit", "direction"] as const;

const OPERATIONS: Operations<Omit<Autoresearch, "run">> = {
  start: {
    options: RULES,
    queue: "exclusive",
    run: (call, settings: AutoresearchSettings) => start(call, checked("start", settings)),
  },
  status: direct("autoresearch.status"),
  stop: direct("autoresearch.stop"),
  history: direct("autoresearch.history", (result) => result.attempts),
  replay: direct("autoresearch.replay", undefined, { attemptId: aName }, {
    evaluator: oneOf("original", "current"),
  }),
  rescore: {
    options: { attemptId: aName },
    run: async (call, { attemptId }: { attemptId?: string }) =>
      (await call("autoresearch.rescore", attemptId ? { attemptId } : { all: true })).decisions,
  },
  compare: direct("autoresearch.compare", (result) => result.comparison, {
    leftAttemptId: aName,
    rightAttemptId: aName,
  }),
  pareto: direct("autoresearch.pareto", (result) => result.attemptIds),
  pin: {
    args: { attemptId: aName },
    options: { pinned: aBoolean },
    run: (call, { attemptId, pinned = true }: { attemptId: string; pinned?: boolean }) =>
      call("autoresearch.pin", { attemptId, pinned }).then(ignore),
  },
  prune: { options: { yes: aBoolean }, run: prune },
};

export function autoresearch(session: Session): Autoresearch {
  return {
    ...bind<Omit<Autoresearch, "run">>(session, "autoresearch", OPERATIONS, true),
    run(options): Run {
      checkOptions("autoresearch.run()", options, { ...RULES, ...RUN_RULES });
      refuseReview(session, "Autoresearch");
      const given = Object.entries(options).filter(([name]) => name in RULES);
      const settings = checked("run", Object.fromEntries(given) as unknown as AutoresearchSettings);
      return session.submit(async (link) => {
        const call = caller(session, link, true);
        await refuseForeignSession(call, link);
        const { instruction } = await start(call, settings);
        return { kind: "prompt", method: "prompt", params: promptParams(instruction, options) };
      }, options);
    },
  };
}

/** The names of the settings that were given, apart from the objective. */
function extras(settings: AutoresearchSettings): string[] {
  return Object.entries(settings)
    .flatMap(([name, value]) => name === "objective" || value === undefined ? [] : name);
}

/** Unless the benchmark is complete, the CLI drops every other setting in silence. */
function checked(method: string, settings: AutoresearchSettings): AutoresearchSettings {
  const needed = extras(settings).some((name) => name !== "maxIterations") ? BENCHMARK : [];
  checkOptions(`autoresearch.${method}()`, settings, RULES, ["objective", ...needed]);
  for (const [name, rules] of Object.entries(NESTED_RULES)) {
    checkOptions<object>(name, settings[name as keyof typeof NESTED_RULES] ?? {}, rules);
  }
  return settings;
}

async function start(call: Call, settings: AutoresearchSettings): Promise<Started> {
  const names = extras(settings).join(", ");
  const refuseIgnored = (): never => {
    throw new ConfigError(
      `Autoresearch would resume with its stored settings and ignore ${names}. Give only the ` +
        'objective to resume, or first run command("/autoresearch clear --yes").',
    );
  };
  if (names && (await call("autoresearch.status")).state) refuseIgnored();
  const { experimentTimeoutMs: timeoutMs, ...rest } = settings;
  const started = await call("autoresearch.start", { ...rest, timeoutMs }).catch(explainDirtyTree);
  const resumed = started.message.startsWith("Resuming");
  // The CLI also resumes from a lone .auto/prompt.md, which its status does not show.
  if (names && resumed) refuseIgnored();
  return { ...started, resumed };
}

function explainDirtyTree(cause: SdkError): never {
  const paths = /Dirty paths: (.*)/s.exec(cause.message)?.[1];
  if (!paths) throw cause;
  const remedy = /(^|, )\.autohand\//.test(paths)
    ? "The CLI itself writes to .autohand/: add that to .gitignore, and commit."
    : "Commit or stash them.";
  const message =
    `Autoresearch needs a clean git tree, but these have changed: ${paths}. ${remedy}`;
  throw new ConfigError(message, { cause });
}

/** The CLI deletes the artifacts of pinned attempts along with the rest. */
async function prune(call: Call, { yes }: { yes?: boolean }): Promise<PruneReport> {
  const preview = await call("autoresearch.prune");
  if (!yes) return preview;
  for (const { attemptId, pinned } of (await call("autoresearch.history")).attempts) {
    if (!pinned || !preview.candidates.some((each) => each.attemptId === attemptId)) continue;
    throw new ConfigError(`The CLI would prune ${attemptId}, which is pinned. Unpin it first.`);
  }
  return call("autoresearch.prune", { yes });
}
