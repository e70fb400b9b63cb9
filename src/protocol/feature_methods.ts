import type { McpServerSettings, RegistrySkill } from "./discovery_records.ts";
import { mcpTool } from "./event_table.ts";
import type { GoalTemplate } from "./goal_records.ts";
import { attached, type CoreMethod, nothing, returns, type Table } from "./method_table.ts";
import type { Method, Result } from "./methods.ts";
import type { SessionSummary } from "./records.ts";
import * as r from "./result_schemas.ts";
import * as s from "./schema.ts";

const goalChange = returns<Result<"goal.clear">>(r.goalState);
const autoresearchStatus = returns<Result<"autoresearch.status">>(r.autoresearchStatus);

/** The rest of the method table. */
export const FEATURE_METHODS: Table<Exclude<Method, CoreMethod>> = {
  getMessages: returns(() => ({ messages: r.messages() })),
  getHistory: returns(() => ({
    sessions: s.array(s.object<SessionSummary>(r.sessionSummary())),
    currentPage: s.number(),
    totalPages: s.number(),
    totalItems: s.number(),
  })),
  getSession: returns(() => ({
    ...r.sessionSummary(),
    workspaceRoot: s.string(),
    messages: r.messages(),
    summary: s.maybeString(),
  })),
  "browserHandoff.attachLatest": attached,

  "automode.start": nothing,
  "automode.status": returns(() => ({
    active: s.boolean(),
    paused: s.boolean(),
    state: s.optional(s.object({
      status: s.words("running", "paused", "completed", "cancelled", "failed"),
      currentIteration: s.number(),
      maxIterations: s.number(),
    })),
  })),
  "automode.pause": nothing,
  "automode.resume": nothing,
  "automode.cancel": nothing,

  getContextUsage: returns(() => ({
    tools: s.number(),
    messages: s.number(),
    total: s.number(),
    contextWindow: s.maybeNumber(),
    usagePercent: s.maybeNumber(),
  })),
  getSupportedModels: returns(() => ({
    models: r.rows({ id: s.string(), displayName: s.string() }),
  })),
  getSupportedCommands: returns(() => ({ commands: s.strings() })),
  "mcp.listServers": returns(() => ({
    servers: r.rows({ name: s.string(), status: s.string(), toolCount: s.number() }),
  })),
  "mcp.listTools": returns(() => ({ tools: s.array(mcpTool()) })),
  "mcp.getServerConfigs": returns(() => ({
    configs: r.rows<McpServerSettings>({
      name: s.string(),
      transport: s.string(),
      command: s.maybeString(),
      args: s.optional(s.strings()),
      env: s.optional(s.record(s.string())),
      url: s.maybeString(),
      headers: s.optional(s.record(s.string())),
      autoConnect: s.maybeBoolean(),
    }),
  })),

  getSkillsRegistry: returns(() => ({
    skills: r.rows<RegistrySkill>({
      id: s.string(),
      name: s.string(),
      description: s.string(),
      category: s.string(),
      tags: s.optional(s.strings()),
      rating: s.maybeNumber(),
      downloadCount: s.maybeNumber(),
      isFeatured: s.maybeBoolean(),
      isCurated: s.maybeBoolean(),
    }),
  })),
  installSkill: returns(() => ({ skillName: s.string(), path: s.string() })),
  "learn.recommend": returns(() => ({
    projectSummary: s.string(),
    audit: r.rows({ skill: s.string(), status: s.string(), reason: s.string() }),
    recommendations: r.rows({ slug: s.string(), score: s.number(), reason: s.string() }),
    gapAnalysis: s.nullable(s.string()),
  })),
  "learn.generate": returns(
    () => ({ skillName: s.string(), skillPath: s.string() }),
  ),
  "learn.update": returns(() => ({
    results: r.rows({ name: s.string(), status: s.words("updated", "unchanged", "failed") }),
  })),

  applyFlagSettings: nothing,
  "goal.get": returns(() => ({ ...r.goalState(), completed: s.array(r.goal()) })),
  "goal.create": goalChange,
  "goal.queue": goalChange,
  "goal.update": goalChange,
  "goal.clear": goalChange,
  "goal.startQueued": goalChange,
  "goal.listTemplates": {
    build: () =>
      r.rows<GoalTemplate>({
        name: s.string(),
        path: s.string(),
        description: s.maybeString(),
        aliases: s.strings(),
        requiredPlaceholders: s.strings(),
      }),
  },

  "autoresearch.start": returns(
    () => ({ ...r.autoresearchStatus(), message: s.string(), instruction: s.string() }),
  ),
  "autoresearch.status": autoresearchStatus,
  "autoresearch.stop": autoresearchStatus,
  "autoresearch.history": returns(() => ({ attempts: r.attempts() })),
  "autoresearch.replay": returns(() => ({
    metrics: s.record(s.number()),
    samples: r.samples(),
    decision: r.decision(),
    driftWarnings: s.strings(),
  })),
  "autoresearch.rescore": returns(() => ({ decisions: s.array(r.decision()) })),
  "autoresearch.compare": returns(() => ({
    comparison: s.object({ left: r.comparedAttempt(), right: r.comparedAttempt() }),
  })),
  "autoresearch.pareto": returns(() => ({ attemptIds: s.strings() })),
  "autoresearch.pin": nothing,
  "autoresearch.prune": returns(() => ({
    applied: s.boolean(),
    candidates: r.rows({
      attemptId: s.string(),
      bytes: s.number(),
      protected: s.boolean(),
      reason: s.string(),
    }),
    bytesFreed: s.number(),
    remainingBytes: s.number(),
  })),
};
