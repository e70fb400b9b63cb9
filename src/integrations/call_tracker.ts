import type { AgentEvent } from "../protocol/events.ts";
import type { Step, ToolArgs } from "../protocol/records.ts";

/** A call that the model made. The same object is passed on each time. */
export interface Call {
  /** The backend's id. A provider may use it again in a later step. */
  readonly id: string | undefined;
  readonly name: string;
  args: ToolArgs;
}

/** How a call ended, with its output or the reason why it has none. */
export interface CallEnd {
  readonly status: "completed" | "failed" | "denied" | "unfinished";
  readonly text: string;
}

export interface CallListener {
  /** The model has asked for it. Comes again if its arguments change. */
  onPropose?(call: Call): void;
  /** It has been allowed. */
  onStart?(call: Call): void;
  /** Comes once for each call, whether or not it started. */
  onEnd(call: Call, end: CallEnd): void;
}

/** Follows one run's tool calls. A denied call has no last event, and a forbidden one none at all. */
export class CallTracker {
  readonly #listener: CallListener;
  /** The calls of this step. */
  readonly #calls = new Map<Call, "proposed" | "running" | "ended">();

  constructor(listener: CallListener) {
    this.#listener = listener;
  }

  observe(event: AgentEvent): void {
    switch (event.type) {
      case "hook_pre_tool":
        this.#propose({ id: event.toolId, name: event.toolName, args: event.args });
        break;
      case "tool_start": {
        const { toolId: id, toolName: name } = event;
        // The CLI adds the tool's name to its arguments.
        const { type, ...own } = event.args;
        const args = type === name ? own : event.args;
        const call = this.#find(id, "proposed") ?? this.#propose({ id, name, args });
        // An approval may have replaced the command.
        const changed = JSON.stringify(args) !== JSON.stringify(call.args);
        call.args = args;
        if (changed) this.#listener.onPropose?.(call);
        this.#calls.set(call, "running");
        this.#listener.onStart?.(call);
        break;
      }
      case "tool_end": {
        const call = this.#find(event.toolId, "running");
        if (call) this.#end(call, endOf(event));
        break;
      }
      case "step_end":
        this.#endStep(event.step);
        this.finish();
        break;
      case "automode_iteration":
        // Auto-mode reports no steps.
        for (const [call, state] of this.#calls) {
          if (state === "proposed") this.#end(call, { status: "denied", text: "It was not run." });
        }
        this.finish();
    }
  }

  /** Ends the calls that are still open. */
  finish(): void {
    for (const call of this.#calls.keys()) {
      this.#end(call, { status: "unfinished", text: "The run ended before this call did." });
    }
    this.#calls.clear();
  }

  #endStep({ toolCalls, toolResults }: Step): void {
    const unmatched = new Set(this.#calls.keys());
    toolResults.forEach((result, at) => {
      const { id, args = {} } = toolCalls[at] ?? {};
      const name = result.tool;
      const call = [...unmatched].find((each) => id ? each.id === id : each.name === name) ??
        this.#propose({ id, name, args });
      unmatched.delete(call);
      const end = endOf(result);
      this.#end(call, result.kind === "authorization" ? { ...end, status: "denied" } : end);
    });
  }

  #find(id: string, state: "proposed" | "running"): Call | undefined {
    return [...this.#calls].find(([call, its]) => call.id === id && its === state)?.[0];
  }

  #propose(call: Call): Call {
    this.#calls.set(call, "proposed");
    this.#listener.onPropose?.(call);
    return call;
  }

  #end(call: Call, end: CallEnd): void {
    if (this.#calls.get(call) === "ended") return;
    this.#calls.set(call, "ended");
    this.#listener.onEnd(call, end);
  }
}

function endOf(
  { success, output = "", error }: Omit<Step["toolResults"][number], "tool">,
): CallEnd {
  return success
    ? { status: "completed", text: output }
    : { status: "failed", text: error ?? output };
}
