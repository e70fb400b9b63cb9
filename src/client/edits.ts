import { ConfigError, messageOf, SdkError } from "../errors.ts";
import { ignore, settlesWithin } from "../internal/async.ts";
import { aString, checkValue, listOf } from "../internal/options.ts";
import type { AgentEvent } from "../protocol/events.ts";
import type { Params, Result } from "../protocol/method_table.ts";
import type { FileChange } from "../protocol/records.ts";
import type { Link } from "./link.ts";
import type { Changes } from "./result.ts";

type Outcome = Result<"changesDecision">;

/** Follows one run's edits, which the CLI only stages, and drops at the next prompt. */
export class Edits {
  readonly #link: Link;
  readonly #review: boolean;
  readonly #staged: FileChange[] = [];
  readonly #touched = new Map<string, FileChange>();
  #batchId: string | undefined;
  #writeThrough: Promise<Outcome> | undefined;

  constructor(link: Link, mode: "apply" | "review") {
    this.#link = link;
    this.#review = mode === "review";
  }

  /** Takes every event, and returns it as users should see it. */
  observe(event: AgentEvent): AgentEvent {
    if (event.type === "changes_batch_start") this.#begin(event.batchId);
    else if (event.type === "changes_batch_update") this.#staged.push(event.change);
    else if (event.type === "file_modified") {
      if (this.#review && this.#batchId) return Object.freeze({ ...event, staged: true });
      this.#touch(event.filePath, event.changeType);
    }
    return event;
  }

  /** The run's edits, and an error if some that should be on disk are not. */
  async finish(): Promise<{ changes: Changes; error?: SdkError | undefined }> {
    if (this.#review && this.#batchId && this.#staged.length > 0) {
      return { changes: new StagedChanges(this.#link, this.#batchId, this.#staged) };
    }
    const error = this.#staged.length > 0 ? await this.#confirmWritten() : undefined;
    return { changes: appliedChanges([...this.#touched.values()]), error };
  }

  /** Any decision ends staging for the turn, so accepting the empty batch gives direct writes. */
  #begin(batchId: string): void {
    this.#batchId = batchId;
    if (this.#review) return;
    const params = { batchId, action: "accept_all" } as const;
    this.#writeThrough = this.#link.call("changesDecision", params, { background: true });
    this.#writeThrough.catch(ignore);
  }

  #touch(filePath: string, latest: FileChange["changeType"]): void {
    const isNew = this.#touched.get(filePath)?.changeType === "create";
    const changeType = isNew && latest === "modify" ? "create" : latest;
    this.#touched.set(filePath, { id: filePath, filePath, changeType });
  }

  /** An edit can be staged while the decision is on its way, and is then written by it. */
  async #confirmWritten(): Promise<SdkError | undefined> {
    const decision = this.#writeThrough;
    const outcome = decision && await settlesWithin(decision, this.#link.timeoutMs)
      ? await decision.catch((error: unknown) => refusal(messageOf(error)))
      : refusal("the backend did not answer");
    if (outcome.success) return undefined;
    const lost = unwritten(this.#staged, outcome);
    for (const { filePath } of lost) this.#touched.delete(filePath);
    return notWritten(lost, outcome);
  }
}

/** Changes that need no decision, because they are on disk or there are none. */
export function appliedChanges(files: readonly FileChange[]): Changes {
  const tooLate = 'These edits are already on disk. Use edits: "review" to decide on them first.';
  const discard = (count: number): Promise<void> =>
    count > 0 ? Promise.reject(new ConfigError(tooLate)) : Promise.resolve();
  return {
    files,
    pending: false,
    accept: (ids) => discard(ids ? files.filter(({ id }) => !ids.includes(id)).length : 0),
    reject: () => discard(files.length),
  };
}

class StagedChanges implements Changes {
  readonly files: readonly FileChange[];
  readonly #link: Link;
  readonly #batchId: string;
  #decided = false;

  constructor(link: Link, batchId: string, files: readonly FileChange[]) {
    this.files = files;
    this.#link = link;
    this.#batchId = batchId;
  }

  get pending(): boolean {
    return !this.#decided && this.#link.alive;
  }

  async accept(ids: readonly string[] = this.files.map(({ id }) => id)): Promise<void> {
    checkValue("The ids", ids, listOf(aString));
    const unknown = ids.find((id) => !this.files.some((file) => file.id === id));
    if (unknown !== undefined) throw new ConfigError(`No staged edit has the id "${unknown}".`);
    const chosen = this.files.filter(({ id }) => ids.includes(id));
    refuseOverlap(chosen);
    // The CLI applies everything when a selection is absent, so an empty one is never sent.
    if (chosen.length === 0) return this.reject();

    const outcome = await this.#decide({ action: "accept_selected", selectedChangeIds: ids });
    if (!outcome.success) throw notWritten(unwritten(chosen, outcome), outcome);
  }

  async reject(): Promise<void> {
    if (this.#link.alive || this.#decided) await this.#decide({ action: "reject_all" });
  }

  #decide(decision: Omit<Params<"changesDecision">, "batchId">): Promise<Outcome> {
    if (this.#decided) throw new ConfigError("These edits have been accepted or rejected already.");
    this.#decided = true;
    return this.#link.call("changesDecision", { batchId: this.#batchId, ...decision });
  }
}

/** Each staged edit starts from the file on disk, so a second one would undo the first. */
function refuseOverlap(chosen: readonly FileChange[]): void {
  const seen = new Set<string>();
  for (const { filePath } of chosen) {
    const path = filePath.replace(/^(\.\/)+/, "");
    if (seen.has(path)) {
      throw new ConfigError(
        `Two staged edits to ${path} each start from the file on disk, so writing both would ` +
          "lose the first. Pass accept() the ids of the edits to keep, one for each file.",
      );
    }
    seen.add(path);
  }
}

function refusal(error: string): Outcome {
  return { success: false, appliedCount: 0, skippedCount: 0, errors: [{ changeId: "", error }] };
}

/** The edits that an outcome names as failed, or all of them if it failed as a whole. */
function unwritten(files: readonly FileChange[], { errors = [] }: Outcome): readonly FileChange[] {
  const named = files.filter(({ id }) => errors.some(({ changeId }) => changeId === id));
  return named.length > 0 ? named : files;
}

function notWritten(files: readonly FileChange[], outcome: Outcome): SdkError {
  const paths = files.map(({ filePath }) => filePath).join(", ");
  const reasons = outcome.errors?.map(({ error }) => error).join("; ") ?? "no reason was given";
  return new SdkError("edits_failed", `The edits to ${paths} were not written: ${reasons}`, {
    cause: outcome,
  });
}
