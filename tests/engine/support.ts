import { once } from "node:events";
import { createServer } from "node:http";
import { text as readBody } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { engine } from "@isohand/sdk/engine";
import { memory } from "@isohand/sdk/memory";
import { scriptedModel } from "@isohand/sdk/testing";
import { open } from "../support/helpers.ts";

/** An agent on an engine whose model is `model`, or plays it if it is a script. */
export async function onEngine(model, engineOptions = {}, agentOptions = {}) {
  const transport = memory(
    engine({ model: Array.isArray(model) ? scriptedModel(model) : model, ...engineOptions }),
  );
  const events = [];
  const onEvent = (event) => void events.push(event);
  const agent = await open({ transport, onEvent, ...agentOptions });
  const seen = (type) => events.filter((event) => event.type === type);
  return { agent, transport, events, seen };
}

/** A tool of the engine's own, from a function. */
export const engineTool = (name, effect, run, extra = {}) => ({
  name,
  effect,
  description: name,
  inputSchema: { type: "object", properties: { n: { type: "number" } } },
  plan: (args) => ({ run: (context) => run(args, context), ...extra }),
});

/** A model that streams these lists of parts, one list a call, and keeps its `requests`. */
export function partsModel(specificationVersion, ...replies) {
  const requests = [];
  return {
    specificationVersion,
    modelId: "parts",
    requests,
    doStream(request) {
      requests.push(request);
      const parts = replies.shift();
      const start = (
        controller,
      ) => (parts.forEach((p) => controller.enqueue(p)), controller.close());
      return Promise.resolve({ stream: new ReadableStream({ start }) });
    },
  };
}

export const USAGE = { prompt_tokens: 11, completion_tokens: 7, total_tokens: 18 };
export const event = (data) => `data: ${JSON.stringify(data)}\n\n`;
export const chunk = (delta, finish_reason = null) =>
  event({ choices: [{ index: 0, delta, finish_reason }] });

/** A whole streamed reply, as OpenAI's chat completions API sends it. */
export const sse = (deltas, finish = "stop") =>
  deltas.map((delta) => chunk(delta)).join("") + chunk({}, finish) +
  event({ choices: [], usage: USAGE }) + "data: [DONE]\n\n";

/** A real server. Each request goes to the next handler, or is answered with the next text. */
export async function httpModel(...handlers) {
  const requests = [];
  const server = createServer(async (request, response) => {
    response.setHeader("access-control-allow-origin", "*");
    response.setHeader("access-control-allow-headers", "*");
    if (request.method === "OPTIONS") return response.end();
    const body = JSON.parse(await readBody(request));
    requests.push({ url: request.url, headers: request.headers, body });
    const handler = handlers.shift();
    response.setHeader("content-type", "text/event-stream");
    if (typeof handler === "function") await handler(response);
    else response.end(handler);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return { baseUrl: `http://127.0.0.1:${server.address().port}/v1`, requests };
}
