import type { PermissionMode } from "../session_options.ts";
import type {
  AgentState,
  AutomodeLimits,
  DecisionWord,
  Image,
  Message,
  PromptContext,
  SessionSummary,
  StoredSession,
} from "./records.ts";

/** The params and result of each method, by its name on the wire without `autohand.`. */
export interface Methods {
  /** Opens a turn. The result only acknowledges it. */
  prompt: {
    params: {
      message: string;
      images?: readonly (Image & { data: string })[];
      context?: PromptContext;
      stopWhen?: { mode: "host" };
    };
    result: object;
  };
  /** Aborts the turn. `success` is false when there is none. */
  abort: { params: undefined; result: { success: boolean } };
  /** Answers a `step_end`. Here and below, `success` is false when the answer came too late. */
  stepDecision: { params: { stepId: string; stop: boolean }; result: { success: boolean } };
  /** Asks for time to answer a `permission_request`. */
  permissionAcknowledged: { params: { requestId: string }; result: { success: boolean } };
  /** Answers a `permission_request`. */
  permissionResponse: {
    params: { requestId: string; decision: DecisionWord | "alternative"; alternative?: string };
    result: { success: boolean };
  };
  /** Asks for time to answer a `directory_access_request`. */
  directoryAccessAcknowledged: { params: { requestId: string }; result: { success: boolean } };
  /** Answers a `directory_access_request`. */
  directoryAccessResponse: {
    params: { requestId: string; granted: boolean };
    result: { success: boolean };
  };
  /** Answers an `mcp_invoke_request`. */
  "mcp.invokeResponse": {
    params: { requestId: string; success: boolean; result?: string; error?: string };
    result: { success: boolean };
  };
  /** Writes or discards a batch of staged edits. */
  changesDecision: {
    params: {
      batchId: string;
      action: "accept_all" | "reject_all" | "accept_selected";
      selectedChangeIds?: readonly string[];
    };
    result: {
      success: boolean;
      appliedCount: number;
      skippedCount: number;
      errors?: readonly { changeId: string; error: string }[];
    };
  };

  /** Opens a turn that repeats a task until the model declares it done. */
  "automode.start": {
    params: AutomodeLimits & { prompt: string; useWorktree?: boolean };
    result: object;
  };

  /** What the agent is doing. */
  getState: { params: undefined; result: AgentState };
  /** The model's context, or its last `limit` messages. */
  getMessages: { params: { limit?: number } | undefined; result: { messages: Message[] } };
  /** Changes when tools need approval. */
  permissionModeSet: {
    params: { mode: PermissionMode };
    result: { currentMode: string; previousMode: string };
  };
  /** Turns plan mode on or off. */
  planModeSet: { params: { enabled: boolean }; result: object };
  /** A page of the stored conversations of every workspace, newest first. */
  getHistory: {
    params: { page?: number; pageSize?: number } | undefined;
    result: {
      sessions: SessionSummary[];
      currentPage: number;
      totalPages: number;
      totalItems: number;
    };
  };
  /** One stored conversation. */
  getSession: { params: { sessionId: string }; result: StoredSession };
  /** Goes on with a stored conversation. */
  "session.attach": {
    params: { sessionId: string };
    result: { sessionId: string; workspaceRoot: string; messageCount: number };
  };
  /** Makes a one-use token with which another client can go on with this conversation. */
  "browserHandoff.create": {
    params: { extensionId?: string; installUrl?: string } | undefined;
    result: {
      token: string;
      sessionId: string;
      workspaceRoot: string;
      createdAt: string;
      expiresAt: string;
      url: string;
    };
  };
  /** Uses up a handoff token, and goes on with its conversation. */
  "browserHandoff.attach": {
    params: { token: string };
    result: Methods["session.attach"]["result"];
  };
}
