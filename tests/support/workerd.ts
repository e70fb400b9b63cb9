import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { bin, bundle, importMain, scratch, start } from "./programs.ts";

/** Serves a Worker in real workerd, with no Node compatibility. It can reach only loopback. */
export async function serveWorker(source: URL | string, variables: Record<string, string> = {}) {
  const code = await bundle(source, ["--platform=browser", "--conditions=workerd,worker"]);
  const bindings = Object.entries(variables).map(([name, text]) =>
    `(name = "${name}", text = ${JSON.stringify(text)})`
  );
  const config = `using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (
      services = [
        (name = "main", worker = (
          modules = [(name = "worker.js", esModule = embed "worker.js")],
          compatibilityDate = "2026-01-01",
          bindings = [${bindings.join(", ")}],
          globalOutbound = "loopback",
        )),
        (name = "loopback", network = (allow = ["127.0.0.0/8"])),
      ],
      sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "main")],
    );`;
  const { folder, remove } = scratch("workerd");
  try {
    writeFileSync(join(folder, "worker.js"), code);
    writeFileSync(join(folder, "config.capnp"), config);
    const args = ["serve", join(folder, "config.capnp"), "--control-fd=3", "--verbose"];
    const { line, stop, output } = await start(bin("workerd"), args, { fd: 3 });
    return { url: `http://127.0.0.1:${JSON.parse(line).port}/`, stop, output };
  } finally {
    remove();
  }
}

/** Calls a fixture's default export with `input` in a Worker's request, and gives its JSON result. */
export async function inWorkerd(fixture: URL, input: unknown = null) {
  const worker = await serveWorker(`${importMain(fixture)}
    export default {
      async fetch(request) {
        try {
          return Response.json(await main(await request.json()) ?? null);
        } catch (error) {
          return new Response(error?.stack ?? String(error), { status: 500 });
        }
      },
    };`);
  try {
    const response = await fetch(worker.url, { method: "POST", body: JSON.stringify(input) });
    if (!response.ok) throw new Error(`In workerd: ${await response.text()}\n${worker.output()}`);
    return await response.json();
  } finally {
    await worker.stop();
  }
}
