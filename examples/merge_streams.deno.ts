// Merges several runs' text into one stream with @std/streams: a run's streams are standard ones.
// To make it real: give `engine` a real model, such as `openaiCompatible({ baseUrl, model })`.
import { mergeReadableStreams, TextLineStream } from "@std/streams";
import { Agent } from "@isohand/sdk";
import { engine } from "@isohand/sdk/engine";
import { memory } from "@isohand/sdk/memory";
import { scriptedModel } from "@isohand/sdk/testing";

const answers = {
  security: "The token is written to the log.\nThe cookie is not HttpOnly.",
  speed: "The query runs once for each row.\nThe images are not cached.",
};

await using agents = new AsyncDisposableStack();

const reviews = await Promise.all(
  Object.entries(answers).map(async ([topic, answer]) => {
    const transport = memory(engine({ model: scriptedModel([answer]) }));
    const agent = agents.use(await Agent.create({ transport }));
    return agent.send(`List what to check for ${topic} in a web shop`).textStream()
      .pipeThrough(new TextLineStream())
      .pipeThrough(
        new TransformStream<string, string>({
          transform: (line, lines) => lines.enqueue(`[${topic}] ${line}`),
        }),
      );
  }),
);

for await (const line of mergeReadableStreams(...reviews)) console.log(line);
