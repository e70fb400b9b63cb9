import { expect, test } from "vitest";
import { memoryStore } from "@isohand/sdk/engine";
import { onEngine } from "./support.ts";

test("an agent that closes during an attach closes each writer once", async () => {
  const inner = memoryStore();
  const earlier = (await onEngine(["One."], { store: inner })).agent;
  const old = (await earlier.run("Hi")).sessionId;
  await earlier.close();
  const closed = [];
  let onOpen = () => {};
  const store = {
    ...inner,
    async open(id) {
      await onOpen();
      const writer = await inner.open(id);
      return { ...writer, close: () => (closed.push(id), writer.close()) };
    },
  };
  const { agent } = await onEngine(["One."], { store });
  const { sessionId } = await agent.run("Hi");
  onOpen = () => (agent.close(), new Promise((resolve) => setTimeout(resolve, 20)));
  await agent.client.request("session.attach", { sessionId: old }).catch(() => {});
  await agent.close();
  expect(closed).toEqual([sessionId, old]);
});
