import { SdkError } from "../errors.ts";
import { isRecord } from "../internal/json.ts";
import type { Methods } from "./methods.ts";
import type { Account, Message, SessionSummary } from "./records.ts";
import * as s from "./schema.ts";

export type Method = keyof Methods;
export type Params<M extends Method> = Methods[M]["params"];
export type Result<M extends Method> = Methods[M]["result"];

interface Entry<T> {
  readonly build: () => s.Schema<T>;
  /** `success: false` is an ordinary answer to this method, not a failure. */
  readonly mayDecline?: true;
  /** The method may take this long, and holds up every request behind it meanwhile. */
  readonly slowMs?: number;
  schema?: s.Schema<T>;
}

function returns<T>(shape: () => s.Shape<NoInfer<T>>): Entry<T> {
  return { build: () => s.object<T>(shape()) };
}

const receipt: Entry<{ success: boolean }> = {
  build: () => s.object({ success: s.boolean() }),
  mayDecline: true,
};

const message = (): s.Schema<Message> =>
  s.object<Message>({
    id: s.string(),
    role: s.words("system", "user", "assistant", "tool"),
    content: s.string(),
    timestamp: s.maybeString(),
    toolCalls: s.optional(s.array(s.object({ id: s.string(), name: s.string(), args: s.args() }))),
  });

const sessionSummary = (): s.Shape<SessionSummary> => ({
  sessionId: s.string(),
  createdAt: s.string(),
  lastActiveAt: s.string(),
  projectName: s.string(),
  model: s.string(),
  messageCount: s.number(),
  status: s.string(),
});

const attached = returns<Result<"session.attach">>(() => ({
  sessionId: s.string(),
  workspaceRoot: s.string(),
  messageCount: s.number(),
}));

/** Every method that the SDK calls, by its name on the wire. */
const METHODS: { readonly [M in Method]: Entry<Result<M>> } = {
  prompt: returns(() => ({})),
  "automode.start": returns(() => ({})),
  abort: receipt,
  stepDecision: receipt,
  permissionAcknowledged: receipt,
  permissionResponse: receipt,
  directoryAccessAcknowledged: receipt,
  directoryAccessResponse: receipt,
  "mcp.invokeResponse": receipt,
  changesDecision: {
    ...returns<Result<"changesDecision">>(() => ({
      success: s.boolean(),
      appliedCount: s.number(),
      skippedCount: s.number(),
      errors: s.optional(s.array(s.object({ changeId: s.string(), error: s.string() }))),
    })),
    mayDecline: true,
  },

  getState: returns(() => ({
    status: s.words("idle", "processing", "waiting_permission"),
    sessionId: s.string(),
    model: s.string(),
    workspace: s.string(),
    contextPercent: s.maybeNumber(),
    messageCount: s.number(),
    authenticatedUser: s.optional(s.object<Account>({
      id: s.maybeString(),
      email: s.maybeString(),
      name: s.maybeString(),
      avatar: s.maybeString(),
    })),
  })),
  getMessages: returns(() => ({ messages: s.array(message()) })),
  permissionModeSet: returns(() => ({ currentMode: s.string(), previousMode: s.string() })),
  planModeSet: returns(() => ({})),
  getHistory: returns(() => ({
    sessions: s.array(s.object<SessionSummary>(sessionSummary())),
    currentPage: s.number(),
    totalPages: s.number(),
    totalItems: s.number(),
  })),
  getSession: returns(() => ({
    ...sessionSummary(),
    workspaceRoot: s.string(),
    messages: s.array(message()),
    summary: s.maybeString(),
  })),
  "session.attach": attached,
  "browserHandoff.create": returns(() => ({
    token: s.string(),
    sessionId: s.string(),
    workspaceRoot: s.string(),
    createdAt: s.string(),
    expiresAt: s.string(),
    url: s.string(),
  })),
  "browserHandoff.attach": attached,
};

/** How long a method may block the backend, if it is one that does. */
export function slowMsOf(method: string): number | undefined {
  return Object.hasOwn(METHODS, method) ? METHODS[method as Method].slowMs : undefined;
}

/**
 * Returns `result` if it is a success of the right shape, and throws an `SdkError` otherwise. The
 * result of a method that is not in the table is returned as it is.
 */
export function checkResult(method: string, result: unknown): unknown {
  if (!Object.hasOwn(METHODS, method)) return result;
  const entry: Entry<unknown> = METHODS[method as Method];
  if (!entry.mayDecline) throwIfRefused(method, result);
  const mismatch = s.findMismatch(entry.schema ??= entry.build(), result);
  if (mismatch === undefined) return result;
  throw new SdkError("protocol", `The backend's answer to ${method} is malformed: ${mismatch}.`, {
    cause: result,
  });
}

/** The CLI reports most failures as results: `success: false`, or `ok: false` for goals. */
function throwIfRefused(method: string, result: unknown): void {
  if (!isRecord(result) || (result.success !== false && result.ok !== false)) return;
  const reason = result.error ?? result.message ?? "the backend gave no reason";
  throw new SdkError("backend", `${method} failed: ${reason}`, { cause: result });
}
