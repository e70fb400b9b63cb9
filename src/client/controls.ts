import { aCount, aName, checkOptions, checkValue } from "../internal/options.ts";
import type { AgentState, Message } from "../protocol/records.ts";
import type { Changes } from "./result.ts";
import { type PermissionMode, SESSION_RULES } from "../session_options.ts";
import { type Automode, automode } from "./automode.ts";
import { RUN_RULES, type RunOptions } from "./options.ts";
import type { Run } from "./run.ts";
import type { Session } from "./session.ts";

const sessions = new WeakMap<Controls, Session>();

/** Ties a `Client` or an `Agent` to its session, which stays out of the public API. */
export function attachSession(owner: Controls, session: Session): void {
  sessions.set(owner, session);
}

export function sessionOf(owner: Controls): Session {
  return sessions.get(owner)!;
}

/** What a `Client` and an `Agent` can both do. */
export abstract class Controls implements AsyncDisposable {
  /** Repeats a task until the model declares it done. */
  get automode(): Automode {
    return automode(sessionOf(this));
  }

  /** The stored conversation's id, which another agent can resume. Empty until started. */
  get sessionId(): string {
    return sessionOf(this).sessionId;
  }

  /** With `edits: "review"`, the staged edits that must be decided before the next run. */
  get pendingChanges(): Changes | undefined {
    return sessionOf(this).pendingChanges;
  }

  /** What the agent is doing now. */
  async getState(): Promise<AgentState> {
    const link = await sessionOf(this).link();
    // Once attached, the CLI reports the stored session's model and folder, not those in use.
    const [state, { model, workspace }] = await Promise.all([
      link.call("getState", undefined),
      link.ready,
    ]);
    return { ...state, model, workspace, sessionId: this.sessionId };
  }

  /** The model's context as it stands, system prompt included, or its last `limit` messages. */
  async getMessages(options: { readonly limit?: number } = {}): Promise<Message[]> {
    checkOptions("getMessages", options, { limit: aCount });
    return (await sessionOf(this).call("getMessages", options)).messages;
  }

  /**
   * Runs a slash command, such as `/skills list`. One that is unknown, or needs a terminal, fails
   * with the kind `unsupported`.
   */
  command(line: string, options: RunOptions = {}): Run {
    checkValue("The command", line, aName);
    checkOptions("A command", options, RUN_RULES);
    const message = line.trim().replace(/^\/?/, "/");
    return sessionOf(this).submit(
      { kind: "command", method: "prompt", params: { message } },
      options,
    );
  }

  /**
   * Uses another model from the next run on. The backend is started again on the same conversation,
   * once the runs sent so far have ended.
   */
  async setModel(model: string): Promise<void> {
    checkValue("The model", model, SESSION_RULES.model);
    await sessionOf(this).restart({ model });
  }

  /** Uses another temperature from the next run on, in the same way as `setModel`. */
  async setTemperature(temperature: number): Promise<void> {
    checkValue("The temperature", temperature, SESSION_RULES.temperature);
    await sessionOf(this).restart({ temperature });
  }

  /** Turns plan mode on or off, at once. */
  async setPlanMode(planMode: boolean): Promise<void> {
    checkValue("Plan mode", planMode, SESSION_RULES.planMode);
    await sessionOf(this).setModes({ planMode });
  }

  /** Changes when tools need approval, at once. */
  async setPermissionMode(permissionMode: PermissionMode): Promise<void> {
    checkValue("The permission mode", permissionMode, SESSION_RULES.permissionMode);
    await sessionOf(this).setModes({ permissionMode });
  }

  /** Begins a new conversation once the runs sent so far have ended. The old one stays stored. */
  async reset(): Promise<{ sessionId: string }> {
    // The CLI's own reset goes on writing to the old session, which a resume would bring back.
    await sessionOf(this).restart({}, "new");
    return { sessionId: this.sessionId };
  }

  /** Fails the runs that are left, and resolves once the backend has gone. Safe to call twice. */
  close(): Promise<void> {
    return sessionOf(this).close();
  }

  /** Closes at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
