import { expect, test } from "vitest";
import * as sdk from "@isohand/sdk";
import { describeChromium, inChromium, inWorkerd } from "../support/runtimes.ts";

const fixture = new URL("./fixtures/in_memory.ts", import.meta.url);

async function runsAnAgent(runIn, userAgent) {
  const { exports, text, where } = await runIn(fixture, { answer: "Here." });
  expect(exports.sort()).toEqual(Object.keys(sdk).sort());
  expect(text).toBe("Here.");
  expect(where).toContain(userAgent);
}

test("the root import, bundled with no externals, runs an agent in workerd", () =>
  runsAnAgent(inWorkerd, "Cloudflare-Workers"));

describeChromium("the root import, bundled with no externals", () => {
  test("runs an agent in Chromium", () => runsAnAgent(inChromium, "Chrome"));
});
