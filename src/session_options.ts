import { aName, aString, oneOf, type Rules } from "./internal/options.ts";

/**
 * When tools need approval: `interactive` asks before writes and commands, `unrestricted` never
 * asks, and `restricted` refuses every tool.
 */
export type PermissionMode = "interactive" | "unrestricted" | "restricted";

/** What belongs to an agent rather than to a machine. Plain JSON, the same on every transport. */
export interface SessionOptions {
  /** The model's id. Default: the backend's own choice. */
  readonly model?: string | undefined;
  /** The sampling temperature, from 0 to 2. */
  readonly temperature?: number | undefined;
  /** How much the model reasons before it answers. */
  readonly thinking?: "none" | "normal" | "extended" | undefined;
  /** Text added to the end of the system prompt. */
  readonly instructions?: string | undefined;
  /** Text that replaces the backend's system prompt. */
  readonly systemPrompt?: string | undefined;
  /** When tools need approval. Default: `interactive`, whatever the backend's own config says. */
  readonly permissionMode?: PermissionMode | undefined;
}

export const SESSION_RULES: Rules<SessionOptions> = {
  model: aName,
  temperature: [
    "a number from 0 to 2",
    (value) => typeof value === "number" && value >= 0 && value <= 2,
  ],
  thinking: oneOf("none", "normal", "extended"),
  instructions: aString,
  systemPrompt: aName,
  permissionMode: oneOf("interactive", "unrestricted", "restricted"),
};
