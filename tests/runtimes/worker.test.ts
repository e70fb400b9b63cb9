import { describe, expect, onTestFinished, test, vi } from "vitest";
import { memory } from "@isohand/sdk/memory";
import { fakeCli } from "@isohand/sdk/testing";
import { bridged } from "../bridge/support.ts";
import { call, gate, write } from "../support/helpers.ts";
import { serveWorker } from "../support/runtimes.ts";

async function deploy(script, variables = {}) {
  const cli = fakeCli(script);
  const { bridge, log } = await bridged({ transport: memory(cli) });
  const { url, stop } = await serveWorker(
    new URL("../../examples/worker/worker.ts", import.meta.url),
    { BRIDGE_URL: bridge.url, BRIDGE_TOKEN: bridge.token, API_KEY: "key", ...variables },
  );
  onTestFinished(() => stop());
  const post = (body, key = "key") =>
    fetch(url, {
      method: "POST",
      body,
      headers: { authorization: `Bearer ${key}`, "accept-language": "de-CH" },
    });
  const ended = () =>
    vi.waitFor(() => expect(log.map(({ event }) => event)).toContain("ended"), 10_000);
  return { cli, post, ended };
}

const eventsOf = async (response) =>
  (await response.text()).trim().split("\n").map((line) => JSON.parse(line));

describe("examples/worker in workerd", () => {
  test("streams a run, serves its own tool, denies a write and ends its session", async () => {
    const answer = gate();
    const { cli, post, ended } = await deploy([
      call("caller_language"),
      write("a.txt", "a"),
      answer.reply,
    ]);
    // The response begins while the model has yet to answer.
    const response = await post("Greet me");
    answer.release("Grüezi");
    const events = await eventsOf(response);
    expect(events.find(({ type }) => type === "tool_end").output).toBe("de-CH");
    expect(events.find(({ type }) => type === "message_update").delta).toBe("Grüezi");
    expect(events.at(-1)).toMatchObject({ type: "agent_end", status: "completed" });
    expect(cli.files.size).toBe(0);
    await ended();
  });

  test("ends the run of a caller who hangs up", async () => {
    function* forever() {
      while (true) yield call("caller_language");
    }
    const { post, ended } = await deploy(forever());
    await (await post("Go on")).body.cancel();
    await ended();
  });

  test("starts nothing without the key or a prompt, and reports a failed run", async () => {
    const { cli, post } = await deploy([{ error: { status: 401, message: "Bad key" } }]);
    expect((await post("Hi", "another")).status).toBe(401);
    expect((await post(" ")).status).toBe(400);
    expect(cli.launches).toEqual([]);
    const last = (await eventsOf(await post("Hi"))).at(-1);
    expect(last).toMatchObject({ status: "failed", error: { kind: "auth" } });
  });

  test.each([
    [{ BRIDGE_TOKEN: "stale" }, 502, "unauthorized"],
    [{ API_KEY: "" }, 500, "API_KEY"],
  ])("names what is wrong with %j", async (variables, status, cause) => {
    const response = await (await deploy([], variables)).post("Hi");
    expect([response.status, await response.text()]).toEqual([
      status,
      expect.stringContaining(cause),
    ]);
  });
});
