import { expect, test } from "vitest";
import { ConfigError } from "@isohand/sdk";
import { memory } from "@isohand/sdk/memory";
import { fakeCli, record, replay } from "@isohand/sdk/testing";
import { collect, gate, open, rejection, write } from "../support/helpers.ts";

async function session(transport) {
  const agent = await open({ transport, onPermission: () => true });
  const run = agent.send("Write");
  const events = (await collect(run)).slice(0, -1);
  const results = [await run.wait(), await agent.run("Again")];
  await agent.close();
  return JSON.parse(JSON.stringify({ events, results }));
}

const recorder = () => record(memory(fakeCli([write("a", "b"), "Written.", "Again."])));

test.each([
  ["as recorded", (text) => text],
  ["with a BOM, CRLF and blank lines", (text) => "\ufeff" + text.replaceAll("\n", "\r\n\r\n")],
])("a session replays with the same events and results, %s", async (_, save) => {
  const transport = recorder();
  const original = await session(transport);
  expect(original.results[1].text).toBe("Again.");
  expect(await session(memory(replay(save(transport.transcript()))))).toEqual(original);
});

test("a request or a connection beyond the transcript is refused", async () => {
  const transport = recorder();
  await (await open({ transport })).close();
  const replayed = memory(replay(transport.transcript()));
  const agent = await open({ transport: replayed });
  await expect(agent.client.request("getState")).rejects.toThrow(/Not in the transcript/);
  await expect(open({ transport: replayed })).rejects.toThrow(/no more connections/);
});

test("a crash replays as a crash", async () => {
  const slow = gate();
  const cli = fakeCli([slow.reply]);
  const transport = record(memory(cli));
  const failing = rejection((await open({ transport })).run("Go"));
  await slow.reached;
  cli.crash(7);
  await failing;
  const agent = await open({ transport: memory(replay(transport.transcript())) });
  expect((await rejection(agent.run("Go"))).cause.exitCode).toBe(7);
});

test.each([
  ["", /is empty/],
  ['{"dir":"meta"}\n{"dir":', /Line 2/],
  ['{"dir":"sideways"}', /Line 1.*"dir" must be/],
  ['{"dir":"recv"}', /"frame" is missing/],
])("a broken transcript is refused by line (%#)", (text, message) => {
  expect(() => replay(text)).toThrow(ConfigError);
  expect(() => replay(text)).toThrow(message);
});
