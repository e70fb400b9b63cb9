import { messageOf } from "../errors.ts";
import type { Params, Result } from "../protocol/method_table.ts";
import type { FileChange } from "../protocol/records.ts";
import type { Action, ActionContext } from "./engine_tool.ts";
import type { Wire } from "./wire.ts";

/** The edits of one turn, held for review. */
export class Batch {
  readonly id: string;

  readonly #wire: Wire;
  readonly #actions = new Map<string, Action>();

  constructor(wire: Wire, turnId: string) {
    this.id = wire.nextId("batch");
    this.#wire = wire;
    wire.tell("changesBatchStart", { batchId: this.id, turnId });
  }

  stage(action: Action, change: FileChange): string {
    this.#actions.set(change.id, action);
    this.#wire.tell("changesBatchUpdate", { batchId: this.id, change });
    return `The edit to ${change.filePath} is staged for the user's review. It is not on disk.`;
  }

  end(): void {
    this.#wire.tell("changesBatchEnd", { batchId: this.id, changeCount: this.#actions.size });
  }

  /** Writes the edits that were chosen, and drops the rest. */
  async decide(
    { action, selectedChangeIds = [] }: Params<"changesDecision">,
    context: ActionContext,
  ): Promise<Result<"changesDecision">> {
    const chosen = [...this.#actions].filter(([id]) =>
      action === "accept_all" || (action === "accept_selected" && selectedChangeIds.includes(id))
    );
    const errors: { changeId: string; error: string }[] = [];
    for (const [changeId, edit] of chosen) {
      try {
        await edit.run(context);
      } catch (thrown) {
        errors.push({ changeId, error: messageOf(thrown) });
      }
    }
    return {
      success: errors.length === 0,
      appliedCount: chosen.length - errors.length,
      skippedCount: this.#actions.size - chosen.length,
      ...(errors.length > 0 && { errors }),
    };
  }
}
