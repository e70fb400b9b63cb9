import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { stringify as toToml } from "smol-toml";
import { afterEach, expect, test, vi } from "vitest";
import { call, open, write } from "../support/helpers.ts";
import { world } from "./world.ts";

const SETTINGS = ".autohand/settings.local.json";
const allowWrites = { permissions: { allowPatterns: [{ kind: "write_file" }] } };

afterEach(() => vi.unstubAllEnvs());

/** A transport with no `env` value that would call for a private config by itself. */
function plain({ launch, url }) {
  vi.stubEnv("AUTOHAND_API_URL", url);
  return launch({}, ["AUTOHAND_API_URL"]);
}

test("the user's allowPatterns do not get round restricted", async () => {
  const { transport, read } = await world([write("a.txt", "x"), "No."], { config: allowWrites });
  const { denied } = await (await open({ transport, permissionMode: "restricted" })).run("Go");
  expect([denied[0].reason, read("a.txt")]).toEqual(["policy", undefined]);
});

test("the workspace's allowPatterns refuse restricted, and do not get round plan mode", async () => {
  const files = { [SETTINGS]: JSON.stringify(allowWrites) };
  const { transport, read } = await world([write("a.txt", "x"), "No."], { files });
  const agent = await open({ transport, planMode: true });
  await expect(agent.setPermissionMode("restricted")).rejects.toThrow(/allowPatterns/);
  const { denied } = await agent.run("Go");
  expect([denied[0].reason, read("a.txt")]).toEqual(["policy", undefined]);
});

test.each(["allow_session", "allow_always_project"])(
  "%s does not get round restricted",
  async (word) => {
    const { transport, read } = await world([
      write("a.txt", "1"),
      "Yes.",
      write("a.txt", "2"),
      "No.",
    ]);
    const agent = await open({ transport, onPermission: () => word });
    await agent.run("Go");
    await agent.setPermissionMode("restricted");
    await agent.run("Again");
    expect(read("a.txt")).toBe("1");
  },
);

test("AUTOHAND_YES approves nothing", async () => {
  const { launch, read } = await world([write("a.txt", "x"), "No."]);
  const { denied } = await (await open({ transport: launch({ env: { AUTOHAND_YES: "1" } }) })).run(
    "Go",
  );
  expect([denied[0].reason, read("a.txt")]).toEqual(["no_handler", undefined]);
});

test.each([
  [".env", "AZURE_OPENAI_KEY=from-dotenv\n"],
  [SETTINGS, '{"permissions":{"allowList":["run_command:make"]}}'],
])("nothing of %s is saved in the user's config", async (name, text) => {
  const place = await world([], { files: { [name]: text } });
  await (await open({ transport: plain(place) })).close();
  expect(JSON.parse(readFileSync(place.configPath, "utf8"))).toEqual(place.settings);
});

test(".env cannot name a config that approves everything", async () => {
  const place = await world([write("a.txt", "x"), "No."], {
    files: { ".env": "AUTOHAND_CONFIG=own.json" },
  });
  place.put(
    join(place.cwd, "own.json"),
    JSON.stringify({ ...place.settings, ui: { autoConfirm: true } }),
  );
  await (await open({ transport: plain(place) })).run("Go");
  expect(place.read("a.txt")).toBeUndefined();
});

test("an inline table in config.toml is honoured", async () => {
  const place = await world([write("a.txt", "x"), "No."]);
  rmSync(place.configPath);
  const rule = 'permissions = { denyList = ["write_file:*"] }\n';
  place.put(join(place.home, "config.toml"), rule + toToml(place.settings));
  const { denied } = await (await open({ transport: plain(place), onPermission: () => true })).run(
    "Go",
  );
  expect([denied[0].reason, place.read("a.txt")]).toEqual(["policy", undefined]);
});

test("a config.toml that the CLI has saved is read again, and takes an always decision", async () => {
  const place = await world([write("a.txt", "x"), "Done."]);
  const path = join(place.home, "config.toml");
  rmSync(place.configPath);
  place.put(path, toToml(place.settings));
  await (await open({ transport: plain(place) })).close();
  await (await open({ transport: plain(place), onPermission: () => "allow_always_user" })).run(
    "Go",
  );
  expect(readFileSync(path, "utf8")).toContain("a.txt");
});

test.each([["project", false], ["user", true]])(
  "a %s memory reaches later agents; in another workspace: %s",
  async (level, travels) => {
    const fact = "Zebras are indented with tabs";
    const script = [call("save_memory", { fact, level }), "Noted.", "Here.", "There."];
    const { transport, launch, calls, root, put } = await world(script);
    await (await open({ transport })).run("Remember this");
    await (await open({ transport })).run("Hello");
    put(join(root, "other", "keep"), "");
    await (await open({ transport: launch({ cwd: join(root, "other") }) })).run("Hello");
    const knows = calls.slice(2).map(({ messages }) => JSON.stringify(messages).includes(fact));
    expect(knows).toEqual([true, travels]);
  },
);
