import { join } from "node:path";
import { engine } from "@isohand/sdk/engine";
import { scriptedModel } from "@isohand/sdk/testing";
import { fileStore, workspaceTools } from "@isohand/sdk/workspace";
import { FAILURE, script } from "./script.ts";

/** The engine, with its workspace and its sessions in `folder`. */
export const engineIn = (folder: string) =>
  engine({
    model: scriptedModel(script()),
    tools: workspaceTools(join(folder, "work")),
    store: fileStore(join(folder, "sessions")),
    contextWindow: 1e9,
    maxRetries: 0,
  });

/**
 * Numbers a backend's notifications as `serial`, so that one lost or doubled shows. `nameOf` gives
 * each connection the model name by which a kill finds it.
 */
export function numbered(backend, nameOf) {
  return {
    serve(connection, session) {
      const writer = connection.writable.getWriter();
      let serial = 0;
      const writable = new WritableStream({
        write(message) {
          const { method, params } = message;
          // The client hides an error that poses as the answer, and stdio takes tool calls by MCP.
          const isPassedOn = method && !method.endsWith("invokeRequest") &&
            !params.delta?.includes(FAILURE);
          return writer.write(
            isPassedOn ? { ...message, params: { ...params, serial: serial++ } } : message,
          );
        },
      });
      return backend.serve({ ...connection, writable }, { ...session, model: nameOf(connection) });
    },
  };
}
