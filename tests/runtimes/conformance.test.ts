import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { memory } from "@isohand/sdk/memory";
import { conformanceBackend, transportConformance } from "@isohand/sdk/testing";
import { describeChromium, inProcess, inWorkerd, openPage, startIn } from "../support/runtimes.ts";

const bridgeFixture = new URL("./fixtures/conformance_bridge.ts", import.meta.url);
const client = new URL("./fixtures/conformance_client.ts", import.meta.url);
const HOSTS = ["node", "deno"];
const TIMEOUT = { timeout: 60_000 };
const ALL_PASSED = Object.fromEntries(
  transportConformance(memory(conformanceBackend())).map(({ name }) => [name, "passed"]),
);
const onNode = (flag) => (fixture, input) => inProcess("node", fixture, input, [flag]);

describe.each(HOSTS)("webSocket() conforms against a bridge on %s", TIMEOUT, (host) => {
  let bridge;
  beforeAll(async () => void (bridge = await startIn(host, bridgeFixture, {})), TIMEOUT.timeout);
  afterAll(() => bridge?.stop());

  test.each([
    ["Node with ws", onNode("--no-experimental-websocket"), false],
    ["Node with the global WebSocket", onNode("--experimental-websocket"), true],
    ["Deno", (fixture, input) => inProcess("deno", fixture, input), true],
    ["Bun", (fixture, input) => inProcess("bun", fixture, input), true],
    ["workerd", inWorkerd, true],
  ])("from %s", async (_, runIn, hasGlobal) => {
    expect(await runIn(client, bridge.result)).toEqual({ hasGlobal, outcomes: ALL_PASSED });
  });
});

describeChromium("webSocket() conforms from Chromium", () => {
  let page;
  beforeAll(async () => void (page = await openPage()), TIMEOUT.timeout);
  afterAll(() => page?.close());

  test.for(HOSTS)("against a bridge on %s", TIMEOUT, async (host, { onTestFinished }) => {
    const bridge = await startIn(host, bridgeFixture, { origins: [page.origin] });
    onTestFinished(() => bridge.stop());
    expect((await page.run(client, bridge.result)).outcomes).toEqual(ALL_PASSED);
  });
});
