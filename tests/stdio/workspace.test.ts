import { join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { stdio } from "@isohand/sdk/stdio";
import { machine, USER } from "./machine.ts";

const SETTINGS = "work/.autohand/settings.local.json";
const RULES = [
  ["allowPatterns", [{ kind: "write_file" }]],
  ["allPathsAllowed", true],
  ["allUrlsAllowed", true],
];

afterEach(() => vi.unstubAllEnvs());

describe("rules that come before the permission mode", () => {
  test.each(RULES)("%s in the workspace refuses restricted, now and later", async (name, rule) => {
    const { launch } = machine({ [SETTINGS]: { permissions: { [name]: rule } } });
    await expect(launch({}, { permissionMode: "restricted" })).rejects.toThrow(name);
    const { peer } = await launch();
    const set = (mode) => peer.request("autohand.permissionModeSet", { mode });
    await expect(set("restricted")).rejects.toThrow(name);
    expect(await set("interactive")).toMatchObject({ success: true });
  });

  test("the user's are switched off, and an empty one in the workspace is no rule", async () => {
    const { launch } = machine({
      "home/config.json": { ...USER, permissions: { allowPatterns: [{ kind: "write_file" }] } },
      [SETTINGS]: { permissions: { allowPatterns: [], allPathsAllowed: false } },
    });
    const { config } = await launch({}, { permissionMode: "restricted" });
    expect(config.permissions.allowPatterns).toEqual([]);
  });
});

describe("what the CLI would save in the user's config", () => {
  test.each([
    [{ "work/.env": "AZURE_OPENAI_KEY=k" }, true],
    [{ "work/.env": "\ufeffexport AUTOHAND_AI_API_KEY = 'k' # Mine\r\nA=1\r\n" }, true],
    [{ "work/.env": "A=\nAUTOHAND_SECRET: k" }, true],
    [{ "work/.env": '# AZURE_OPENAI_KEY=k\nAUTOHAND_SECRET=""\nPORT=1' }, false],
    [{ "work/.env/pyvenv.cfg": "" }, false],
    [{ [SETTINGS]: { permissions: { allowList: ["run_command:make"] } } }, true],
    [{ [SETTINGS]: { version: 1 } }, false],
  ])("%j calls for a private one: %s", async (files, isPrivate) => {
    expect((await machine(files).launch()).config).toEqual(isPrivate ? USER : undefined);
  });

  test("so does an inherited key", async () => {
    vi.stubEnv("AUTOHAND_AI_API_KEY", "inherited");
    expect((await machine().launch()).config).toEqual(USER);
  });
});

test("a key in .env sets a provider up, but .env cannot name another config", async () => {
  const { launch, home } = machine({
    "work/.env": "AUTOHAND_AI_API_KEY=k\nAUTOHAND_CONFIG=other.json\nAUTOHAND_HOME=.",
  });
  const env = { AUTOHAND_HOME: undefined, HOME: home, USERPROFILE: home };
  expect(await launch({ provider: "autohandai", env })).toMatchObject({
    config: { provider: "autohandai" },
    env: { AUTOHAND_CONFIG: "", AUTOHAND_HOME: join(home, ".autohand") },
  });
});

test("workspace settings with a BOM, which the CLI would pass over, are refused", async () => {
  await expect(machine({ [SETTINGS]: "\ufeff{}" }).launch()).rejects.toThrow(/byte order mark/);
});

test.each([
  ['a = "x, \\"y\\"" # Mine\r\n[[b.c]]\r\nd = ["x", \'y\', 1.5]\r\n[b."e f"]\r\ng = []', undefined],
  ["a = { b = 1 }", { a: { b: 1 } }],
  ['a = [\n  "x",\n]', { a: ["x"] }],
  ['a = ["x,y"]', { a: ["x,y"] }],
  ["a.b = 1_000", { a: { b: 1000 } }],
])("TOML that the CLI would misread reaches it as JSON: %j", async (text, config) => {
  expect((await machine({ "home/config.toml": text }).launch()).config).toEqual(config);
});

test.each(["-dy", "-yd", "--mcp-config=a.json", "--completion-promise"])(
  "args cannot have %s",
  (arg) => {
    expect(() => stdio({ args: [arg] })).toThrow(/cannot have/);
    stdio({ args: ["-d", "--bare", "--mcp-config=a.json", "--display-language", "cy"] });
  },
);
