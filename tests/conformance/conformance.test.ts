import { describe, expect, test } from "vitest";
import { memory } from "@isohand/sdk/memory";
import { stdio } from "@isohand/sdk/stdio";
import { conformanceBackend, record, transportConformance } from "@isohand/sdk/testing";
import { executable } from "../support/executable.ts";

describe.each([
  ["memory", memory(conformanceBackend())],
  ["a recorder", record(memory(conformanceBackend()))],
  ["stdio", stdio({ cliPath: executable(new URL("./serve_stdio.ts", import.meta.url)) })],
])("%s", (_, transport) => {
  for (const { name, run } of transportConformance(transport)) test(name, run);
});

test("the suite catches a transport that loses messages", async () => {
  const lossy = {
    async connect(session, signal) {
      const connection = await memory(conformanceBackend()).connect(session, signal);
      const transform = (batch, out) => out.enqueue(batch.filter((m) => m.params?.n !== 77));
      const readable = connection.readable.pipeThrough(new TransformStream({ transform }));
      return { ...connection, readable };
    },
  };
  const flood = transportConformance(lossy).find(({ name }) => name.includes("flood in order"));
  await expect(flood.run()).rejects.toThrow(/the ticks: expected/);
});

test("memory() names what it was given in place of a backend, and passes on a refusal", async () => {
  expect(() => memory(conformanceBackend)).toThrow(/needs a backend/);
  const refusing = memory({ serve: () => JSON.parse("{") });
  await expect(refusing.connect({}, new AbortController().signal)).rejects.toMatchObject({
    kind: "startup",
    cause: expect.any(SyntaxError),
  });
});
