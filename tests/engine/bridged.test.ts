import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { engine } from "@isohand/sdk/engine";
import { memory } from "@isohand/sdk/memory";
import { scriptedModel } from "@isohand/sdk/testing";
import { bridged } from "../bridge/support.ts";
import { open, shell, write } from "../support/helpers.ts";
import { project } from "../workspace/support.ts";

const heard = ({ messages }) => messages.slice(1).map(({ content }) => content).join("|");
const FORBIDDEN = { kind: "forbidden" };

async function served(script, policy) {
  const folder = project({ "notes.md": "Private." });
  const transport = memory(engine({ model: scriptedModel(script), tools: folder.tools }));
  const { connect } = await bridged({ transport, policy, authenticate: (user) => ({ user }) });
  const as = (token, options = {}) => open({ transport: connect({ token }), ...options });
  return { ...folder, as };
}

test("two users of one engine reach only their own conversations", async () => {
  const { as } = await served(["One.", "Two.", heard]);
  const [first, second] = [await as("first"), await as("second")];
  const { sessionId } = await first.run("Mine");
  await first.close();
  expect(await second.sessions.list()).toEqual([]);
  await expect(second.sessions.get(sessionId)).rejects.toMatchObject(FORBIDDEN);
  await expect(as("second", { sessionId })).rejects.toMatchObject(FORBIDDEN);
  await second.run("Newer");
  const back = await as("first", { continueSession: true });
  expect((await back.run("Again")).text).toBe("Mine|One.|Again");
});

test("the policy holds on the engine, whatever the client approves", async () => {
  const { as, at } = await served([shell("touch a"), write("a", "a"), "Done."], {
    allowedTools: ["read_file"],
  });
  for (const wish of [{ skills: ["./notes.md"] }, { permissionMode: "unrestricted" }]) {
    await expect(as("first", wish)).rejects.toMatchObject(FORBIDDEN);
  }
  const { denied } = await (await as("first", { onPermission: () => true })).run("Go");
  expect(denied.map(({ tool }) => tool)).toEqual(["run_command", "write_file"]);
  expect(existsSync(at("a"))).toBe(false);
});
