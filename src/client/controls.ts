import { aCount, aName, checkOptions, checkValue } from "../internal/options.ts";
import type { AgentState, Message } from "../protocol/records.ts";
import type { Changes } from "./result.ts";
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

  /** Fails the runs that are left, and resolves once the backend has gone. Safe to call twice. */
  close(): Promise<void> {
    return sessionOf(this).close();
  }

  /** Closes at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
