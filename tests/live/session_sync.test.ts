import { expect, test } from "vitest";
import { Agent } from "@isohand/sdk";
import { world } from "./world.ts";

/** Has one conversation, with telemetry off and these further settings for it. */
async function talk(settings) {
  const here = await world(["Hi."], { routes: { "/health": {}, "/v1/history": {} } });
  const telemetry = { enabled: false, apiBaseUrl: here.url, ...settings };
  here.put(here.configPath, JSON.stringify({ ...here.settings, telemetry }));
  const agent = await Agent.create({ transport: here.transport });
  await agent.run("A private matter").finally(() => agent.close());
  return { ...here, uploads: here.requests.filter(({ url }) => url === "/v1/history") };
}

test("the CLI uploads a conversation though its telemetry is off", async () => {
  expect((await talk({})).uploads.at(-1).body).toContain("A private matter");
});

test("enableSessionSync: false stops that", async () => {
  expect((await talk({ enableSessionSync: false })).uploads).toEqual([]);
});

test("these tests would notice a call to another address", async () => {
  const { strays } = await talk({ apiBaseUrl: "https://127.0.0.2" });
  expect(strays.splice(0)).toContain("127.0.0.2:443");
});
