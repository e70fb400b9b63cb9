import { Client } from "../client/client.ts";
import { attachSession, Controls, sessionOf } from "../client/controls.ts";
import type { AgentOptions, RunOptions } from "../client/options.ts";
import type { RunResult } from "../client/result.ts";
import type { Run } from "../client/run.ts";
import type { AgentEvent } from "../protocol/events.ts";

/**
 * A coding agent with one conversation. Its runs take their turns in the order they were sent.
 *
 * @example
 * ```ts no-eval
 * import { Agent } from "@isohand/sdk";
 * import { stdio } from "@isohand/sdk/stdio";
 *
 * await using agent = await Agent.create({
 *   transport: stdio({ cwd: "." }),
 *   onPermission: (request) => request.tool === "write_file",
 * });
 * const { text, changes } = await agent.run("Fix the failing test");
 * ```
 */
export class Agent extends Controls {
  /** The low level, on the same conversation. */
  readonly client: Client;

  private constructor(client: Client) {
    super();
    this.client = client;
    attachSession(this, sessionOf(client));
  }

  /** Resolves when the backend is ready, or rejects with the reason why it is not. */
  static async create(options: AgentOptions): Promise<Agent> {
    const client = new Client(options);
    await client.start();
    return new Agent(client);
  }

  /** Starts a run, or queues it behind those in progress. Throws at once for bad input. */
  send(prompt: string, options?: RunOptions): Run {
    return this.client.streamPrompt(prompt, options);
  }

  /** Runs a prompt to its end: `send(…).wait()`. */
  run(prompt: string, options?: RunOptions): Promise<RunResult> {
    // Not an async function, whose own promise would reject unhandled if nobody awaited it.
    try {
      return this.send(prompt, options).wait();
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Runs a prompt, and gives its events. The last one, `agent_end`, has the status. */
  stream(prompt: string, options?: RunOptions): AsyncIterableIterator<AgentEvent> {
    return this.send(prompt, options)[Symbol.asyncIterator]();
  }
}
