import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { webSocket } from "@isohand/sdk/websocket";
import { gate, open, rejection } from "../support/helpers.ts";
import { describeWith, findProgram, freePort, scratch, start } from "../support/programs.ts";
import { startIn } from "../support/runtimes.ts";

const nginx = findProgram("nginx");
const token = "the-token-of-both-replicas";

/** Runs examples/nginx.conf, with nothing changed but its three addresses. */
async function balance(first, second) {
  const front = `127.0.0.1:${await freePort()}`;
  const addresses = { 8080: front, 9001: first, 9002: second };
  const config = readFileSync(new URL("../../examples/nginx.conf", import.meta.url), "utf8")
    .replace(/127\.0\.0\.1:(\d+)/g, (_, port) => addresses[port]);
  const { folder, remove } = scratch("nginx");
  onTestFinished(remove);
  writeFileSync(join(folder, "nginx.conf"), config);
  // One process, so that none outlives a kill. Its first notice comes once it is listening.
  const settings = "daemon off; master_process off; error_log stderr notice;";
  const args = ["-e", "stderr", "-p", folder, "-c", "nginx.conf", "-g", settings];
  const { stop, line } = await start(nginx, args, { fd: 2 });
  onTestFinished(() => stop());
  expect(line).toContain("[notice]");
  return front;
}

/** Two replicas behind nginx, with two clients or more on each. */
async function cluster() {
  const fixture = new URL("./fixtures/replica.ts", import.meta.url);
  const [a, b] = await Promise.all(["a", "b"].map(async (name) => {
    const replica = await startIn("node", fixture, { name, token });
    onTestFinished(() => replica.stop());
    return replica;
  }));
  const front = await balance(a.result, b.result);

  async function connect(route) {
    const client = { route, states: [] };
    const transport = webSocket(`ws://${front}/`, {
      token,
      route,
      onState: (state) => client.states.push(state),
      WebSocket: class extends WebSocket {
        constructor(url, protocol) {
          super(url, protocol, { origin: `http://${front}` });
          client.cut = () => this.terminate();
        }
      },
    });
    client.agent = await open({ transport });
    client.replica = (await client.agent.run("Who?")).text[0];
    return client;
  }
  const on = { a: [], b: [] };
  while (on.a.length < 2 || on.b.length < 2) {
    const client = await connect();
    on[client.replica].push(client);
  }
  return { a, on, connect, front };
}

/** Starts a run and holds it at a permission request. */
async function midRun({ agent }) {
  const { reply, reached, release } = gate();
  const run = agent.send("Ask", { onPermission: reply });
  await reached;
  return () => (release(true), run.wait());
}

describeWith("nginx", nginx)("two replicas behind nginx", () => {
  test("a client that drops comes back to its own replica", async () => {
    const { on } = await cluster();
    await Promise.all([...on.a, ...on.b].map(async (client) => {
      for (const prompts of [2, 3, 4]) {
        const finish = await midRun(client);
        client.cut();
        expect((await finish()).text).toBe(`${client.replica} ${prompts}`);
      }
      expect(client.states.filter((state) => state === "reconnecting")).toHaveLength(3);
    }));
  });

  test("when one is killed, its clients get resume_failed and the others go on", async () => {
    const { a, on, connect, front } = await cluster();
    const doomed = await Promise.all(on.a.map(midRun));
    const spared = await Promise.all(on.b.map(midRun));
    await a.stop("SIGKILL");

    for (const finish of doomed) {
      expect(await rejection(finish())).toMatchObject({
        kind: "resume_failed",
        message: expect.stringContaining("no longer has this session"),
      });
    }
    for (const finish of spared) expect((await finish()).text).toBe("b 2");
    for (const { states } of on.b) expect(states).toEqual(["connecting", "open"]);
    for (let n = 0; n < 8; n++) expect((await connect(`key-${n}`)).replica).toBe("b");
    expect(await (await fetch(`http://${front}/healthz`)).text()).toBe("ok");
  });
});
