import { messageOf, SdkError, TransportClosedError, TransportNotStartedError } from "../errors.ts";
import { abortable, deferred, ignore } from "../internal/async.ts";
import { checkOptions } from "../internal/options.ts";
import type { AgentEvent } from "../protocol/events.ts";
import type { Method, Params, Result } from "../protocol/method_table.ts";
import { SESSION_RULES, type SessionOptions } from "../session_options.ts";
import type { Logger } from "../transport.ts";
import { Approvals } from "./approvals.ts";
import { EventQueue } from "./event_queue.ts";
import { Job, type JobHost } from "./job.ts";
import type { Link } from "./link.ts";
import { callListener, safeLogger } from "./listener.ts";
import { AGENT_RULES, type AgentOptions, type RequestOptions, type RunOptions } from "./options.ts";
import type { Changes } from "./result.ts";
import { type Run, toRun } from "./run.ts";
import { startBackend } from "./startup.ts";
import type { Opening } from "./turn.ts";

const DEFAULT_TIMEOUT_MS = 60_000;

/** One conversation: its queue of runs, its observers, and the backend that serves it just now. */
export class Session implements JobHost {
  readonly options: AgentOptions;
  /** The durable id, once there is one. */
  sessionId: string;

  readonly #logger: Logger;
  readonly #settings: SessionOptions;
  readonly #observers = new Set<EventQueue>();
  readonly #jobs = new Set<Job>();
  /** Fires with the reason when the session is closed or its backend dies. */
  readonly #life = new AbortController();
  /** Resolves when nothing of the session is left running. */
  readonly #gone = deferred();
  #started = false;
  #link: Link | undefined;
  #launching: Promise<Link> | undefined;
  /** Resolves when every backend that was given up has gone. */
  #retiring: Promise<unknown> = Promise.resolve();
  #queue: Promise<unknown> = Promise.resolve();
  #active: Job | undefined;
  /** Answers requests that come outside any run, as from a scheduled prompt. */
  #idleApprovals: Approvals | undefined;
  #lastChanges: Changes | undefined;

  constructor(owner: string, options: AgentOptions) {
    checkOptions(owner, options, AGENT_RULES, ["transport"]);
    this.options = { ...options };
    this.sessionId = options.sessionId ?? "";
    this.#logger = safeLogger(options.logger);
    this.#settings = Object.fromEntries(
      Object.entries(options).filter(([name]) => Object.hasOwn(SESSION_RULES, name)),
    );
  }

  /** Staged edits that hold up the next run. */
  get pendingChanges(): Changes | undefined {
    return this.#lastChanges?.pending ? this.#lastChanges : undefined;
  }

  async start(): Promise<void> {
    this.#started = true;
    try {
      await this.link();
    } catch (error) {
      this.#started = false;
      throw error;
    }
  }

  /** The backend. One that was retired is replaced; one that died is not. */
  link(): Promise<Link> {
    if (this.#life.signal.aborted) return Promise.reject(this.#life.signal.reason);
    if (!this.#started) return Promise.reject(new TransportNotStartedError());
    if (this.#link) return Promise.resolve(this.#link);
    return this.#launching ??= this.#launch().finally(() => this.#launching = undefined);
  }

  linkForTurn(): Promise<Link> {
    if (!this.pendingChanges) return this.link();
    const message = "The last run's edits are still staged, and another run would discard them. " +
      "Call accept() or reject() on result.changes or agent.pendingChanges first.";
    return Promise.reject(new SdkError("undecided_changes", message));
  }

  async call<M extends Method>(
    method: M,
    params: Params<M>,
    options: RequestOptions = {},
  ): Promise<Result<M>> {
    return (await abortable(this.link(), options.signal)).call(method, params, options);
  }

  /** Queues a run. */
  submit(opening: Opening, options: RunOptions): Run {
    const job = new Job(this, opening, options);
    this.#jobs.add(job);
    job.result.then(() => this.#jobs.delete(job));
    this.#queue = this.#queue.then(async () => {
      this.#active = job;
      await job.execute();
      this.#active = undefined;
    });
    return toRun(job);
  }

  /** A passive view of every event, which ends when the session does. */
  observe(): EventQueue {
    const observer: EventQueue = new EventQueue({
      onLeave: () => void this.#observers.delete(observer),
    });
    this.#observers.add(observer);
    if (this.#life.signal.aborted) this.#gone.promise.then(() => observer.end());
    return observer;
  }

  publish(event: AgentEvent, onError: (thrown: unknown) => void): void {
    for (const observer of this.#observers) observer.pushNewest(event);
    callListener(this.options.onEvent, event, onError);
  }

  holdFor(changes: Changes): void {
    this.#lastChanges = changes;
  }

  warn(message: string): void {
    this.#logger.warn(message);
  }

  retire(link: Link, reason: SdkError): void {
    if (this.#link === link) this.#link = undefined;
    this.#idleApprovals?.close("aborted");
    this.#idleApprovals = undefined;
    this.#retiring = Promise.all([this.#retiring, link.close(reason)]).then(ignore);
  }

  close(): Promise<void> {
    const files = this.pendingChanges?.files.map(({ filePath }) => filePath).join(", ");
    if (files) this.warn(`Closing discards the staged edits to ${files}.`);
    return this.#end(new TransportClosedError("The agent has been closed. Create a new one."));
  }

  #end(reason: SdkError): Promise<void> {
    if (this.#life.signal.aborted) return this.#gone.promise;
    this.#life.abort(reason);
    for (const job of this.#jobs) job.fail(reason);
    if (this.#link) this.retire(this.#link, reason);
    Promise.allSettled([this.#launching, this.#queue]).then(() => this.#retiring).then(() => {
      for (const observer of this.#observers) observer.end();
      this.#gone.resolve();
    });
    return this.#gone.promise;
  }

  async #launch(): Promise<Link> {
    // Two backends must not write to one stored conversation.
    await this.#retiring;
    const { signal } = this.#life;
    signal.throwIfAborted();
    const { link, sessionId } = await startBackend({
      transport: this.options.transport,
      session: this.#settings,
      sessionId: this.sessionId || undefined,
      timeoutMs: this.options.timeoutMs ?? DEFAULT_TIMEOUT_MS,
      logger: this.#logger,
      signal,
      onEvent: (event, from) => this.#dispatch(event, from),
    });
    if (signal.aborted) this.retire(link, signal.reason);
    signal.throwIfAborted();
    this.sessionId = sessionId;
    link.closed.then((reason) => {
      if (this.#link === link) this.#end(reason);
    });
    return this.#link = link;
  }

  #dispatch(event: AgentEvent, from: Link): void {
    if (from === this.#link) {
      if (this.#active?.turn?.accept(event)) return;
      this.#idleApprovals ??= new Approvals(from, unattended(this.options));
      event = this.#idleApprovals.observe(event);
    }
    this.publish(event, (thrown) => this.warn(`onEvent threw: ${messageOf(thrown)}`));
  }
}

/** Outside a run there is no `respond`, so a manual request has nobody to ask. */
function unattended({ onPermission, onDirectoryAccess }: AgentOptions): RunOptions {
  return {
    onPermission: onPermission === "manual" ? undefined : onPermission,
    onDirectoryAccess: onDirectoryAccess === "manual" ? undefined : onDirectoryAccess,
  };
}
