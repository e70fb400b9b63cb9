import {
  ConfigError,
  messageOf,
  RequestTimeoutError,
  RpcError,
  SdkError,
  StartupError,
  TransportClosedError,
  UnsupportedError,
} from "../errors.ts";
import { abortable, onAbort, startTimer } from "../internal/async.ts";
import type { SessionOptions } from "../session_options.ts";
import type { Transport } from "../transport.ts";
import { Link, type LinkOptions } from "./link.ts";

const NOT_SIGNED_IN = -32011;
const INITIALIZATION_FAILED = -32010;

export interface StartOptions extends LinkOptions {
  readonly transport: Transport;
  readonly session: SessionOptions;
  /** The conversation to go on with. */
  readonly sessionId: string | undefined;
  readonly signal: AbortSignal;
}

/** A backend that is ready for a prompt, and the durable id of its conversation. */
export interface Started {
  readonly link: Link;
  readonly sessionId: string;
}

/** Starts a backend, or rejects with the real cause and leaves nothing running. */
export async function startBackend(options: StartOptions): Promise<Started> {
  const { transport, session, timeoutMs, logger } = options;
  const halt = new AbortController();
  const release = onAbort(options.signal, () => halt.abort(options.signal.reason));
  const timer = startTimer(timeoutMs, () => {
    const cause = new RequestTimeoutError("Starting the backend", timeoutMs);
    halt.abort(new StartupError(cause.message, { cause }));
  });

  let link: Link | undefined;
  try {
    link = new Link(await transport.connect(session, halt.signal, logger), options);
    return { link, sessionId: await abortable(prepare(link, options), halt.signal) };
  } catch (error) {
    const failure = halt.signal.aborted ? halt.signal.reason : explain(error);
    await link?.close();
    throw failure;
  } finally {
    clearTimeout(timer);
    release();
  }
}

async function prepare(link: Link, { session, sessionId }: StartOptions): Promise<string> {
  const hello = await link.ready;
  refuseUnconfigured(hello.model);
  const [durableId] = await Promise.all([
    sessionId === undefined ? findDurableId(link, hello.sessionId) : resume(link, sessionId),
    applyPermissionMode(link, session),
  ]);
  return durableId;
}

/** With no provider the CLI starts all the same, and then loops in silence on the first prompt. */
function refuseUnconfigured(model: string): void {
  if (model !== "unconfigured") return;
  throw new StartupError("The CLI has no model provider. Run `autohand --setup` to choose one.");
}

/** Always sent, so that the agent's option and not a saved setting decides what runs unasked. */
async function applyPermissionMode(link: Link, { permissionMode }: SessionOptions): Promise<void> {
  const mode = permissionMode ?? "interactive";
  try {
    const { previousMode } = await link.call("permissionModeSet", { mode });
    // A CLI that was launched unrestricted goes on approving everything, whatever it answers here.
    if (previousMode !== "unrestricted" || mode === "unrestricted") return;
    throw new StartupError(
      "The CLI was launched unrestricted, so it would approve everything without asking. Remove " +
        "permissions.mode from its config and from the workspace's .autohand/settings.local.json, " +
        'or pass permissionMode: "unrestricted".',
    );
  } catch (error) {
    if (permissionMode !== undefined || !(error instanceof UnsupportedError)) throw error;
  }
}

async function resume(link: Link, sessionId: string): Promise<string> {
  try {
    return (await link.call("session.attach", { sessionId })).sessionId;
  } catch (cause) {
    if (!(cause instanceof RpcError)) throw cause;
    throw new ConfigError(`Cannot resume the session "${sessionId}": ${cause.message}`, { cause });
  }
}

/** The CLI announces an id that dies with the process. Only a handoff names the stored one. */
async function findDurableId(link: Link, announced: string): Promise<string> {
  if (!/^session_\d+_\d+$/.test(announced)) return announced;
  try {
    const { token, sessionId } = await link.call("browserHandoff.create", undefined);
    await link.call("browserHandoff.attach", { token }); // Uses the token up.
    return sessionId;
  } catch (error) {
    if (!(error instanceof UnsupportedError)) throw error;
    link.logger.warn("This backend does not name its stored session, so it cannot be resumed.");
    return announced;
  }
}

function explain(cause: unknown): SdkError {
  if (cause instanceof RpcError && cause.code === NOT_SIGNED_IN) {
    const message = "The CLI is not signed in. Run `autohand login`; every provider needs it.";
    return new StartupError(`${message} It said: ${cause.message}`, {
      kind: "not_signed_in",
      cause,
    });
  }
  if (cause instanceof SdkError && !["rpc", "transport_closed"].includes(cause.kind)) return cause;
  return new StartupError(`The backend did not start: ${messageOf(cause)}${remedy(cause)}`, {
    cause,
  });
}

function remedy(cause: unknown): string {
  if (cause instanceof RpcError && cause.code === INITIALIZATION_FAILED) {
    return "\nThe CLI hides the cause. Check its config file and any extra directories; " +
      "running `autohand` in the same folder shows the error.";
  }
  if (cause instanceof TransportClosedError && cause.stderr.includes("unknown option")) {
    return "\nRemove that flag from `args`, or upgrade the CLI.";
  }
  return "";
}
