import { Buffer } from "node:buffer";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ConfigError } from "@isohand/sdk";
import { stdio } from "@isohand/sdk/stdio";
import { rejection } from "../support/helpers.ts";
import { machine, USER } from "./machine.ts";
import { recordingLogger } from "./support.ts";

const user = (settings) => ({ "home/config.json": { ...USER, ...settings } });
const project = (settings) => ({ "work/.autohand/settings.local.json": settings });

describe("the private config", () => {
  test("is not made unless an option needs it", async () => {
    const session = { model: "m", maxSteps: 5, planMode: true, permissionMode: "unrestricted" };
    const { configPath, hello } = await machine().launch({}, session);
    expect([configPath, hello.maxSteps]).toEqual([undefined, 100]);
  });

  test("has the key, is the owner's alone, and is gone once the CLI is up", async () => {
    const { home, launch } = machine();
    const logger = recordingLogger();
    const options = { apiKey: "explicit-secret", env: { LEAK: "1" } };
    const { config, configPath, mode, args, env, peer } = await launch(options, {}, logger);
    expect(config).toMatchObject({ auth: USER.auth, openai: { apiKey: "explicit-secret" } });
    expect([mode, existsSync(configPath)]).toEqual([0o600, false]);
    expect(JSON.stringify([args, env])).not.toContain("explicit-secret");
    expect(JSON.parse(readFileSync(join(home, "config.json"), "utf8"))).toEqual(USER);
    await peer.close();
    expect(logger.lines.join()).toMatch(/redacted/);
    expect(logger.lines.join()).not.toMatch(/-secret/);
  });

  test("keeps decisions from being saved to it", async () => {
    const { say, peer } = await machine().launch({ apiKey: "key" });
    const options = ["allow_once", "allow_always_user", "deny_always_user", "allow_session"];
    expect((await say("permissionRequest", { options })).options).toEqual([options[0], options[3]]);
    const answer = (decision) => peer.request("autohand.permissionResponse", { decision });
    await expect(answer("allow_always_user")).rejects.toThrow(/would vanish/);
    expect(await answer("allow_always_project")).toMatchObject({ success: true });
  });

  test.each([
    [{}, { provider: "openai-compatible", baseUrl: "http://127.0.0.1:9/v1/" }, { model: "m" }, {
      provider: "custom:isohand",
      customProviders: { isohand: { baseUrl: "http://127.0.0.1:9/v1", apiKeyRequired: false } },
    }],
    [{}, { provider: "autohandai", apiKey: "k" }, {}, {
      autohandai: { plan: "cloud", model: "fantail", apiKey: "k", authMode: "api-key" },
    }],
    [
      user({ customProviders: { a: { model: "m", apiKey: "old" }, b: {} } }),
      { provider: "custom:a", apiKey: "k" },
      {},
      {
        customProviders: { a: { model: "m", apiKey: "k" }, b: {} },
      },
    ],
    [{}, { provider: "ollama" }, { model: "m" }, { provider: "ollama", ollama: { model: "m" } }],
    [{}, { env: { AUTOHAND_AI_API_KEY: "k" } }, {}, USER],
    [user({ agent: { autoMemory: false } }), {}, { maxSteps: 500 }, {
      agent: { autoMemory: false, maxIterations: 500 },
    }],
    [
      user({ ui: { autoConfirm: true }, permissions: { mode: "unrestricted", denyList: ["x"] } }),
      {},
      {},
      {
        ui: { autoConfirm: false },
        permissions: { mode: "interactive", denyList: ["x"] },
      },
    ],
    [
      user({ mcp: { servers: [{ name: "a" }, { name: "b" }] } }),
      { mcpServers: { b: { command: "c" } } },
      {},
      {
        mcp: { servers: [{ name: "a" }, { name: "b", transport: "stdio", command: "c" }] },
      },
    ],
    [user({ hooks: { enabled: false, hooks: [{ command: "off" }] } }), {}, {
      allowedTools: ["a", "b"],
    }, {
      hooks: { enabled: true, hooks: [{ event: "pre-tool", matcher: "^(?!(?:a|b)$)" }] },
    }],
  ])(
    "lays the options over the user's settings (%#)",
    async (files, options, session, expected) => {
      expect((await machine(files).launch(options, session)).config).toMatchObject(expected);
    },
  );
});

describe("the user's config", () => {
  test.each([
    ["config.json", '{\n"openai": { "model": "é" }, "provider": "openai"\n}'],
    ["config.yaml", "# Mine\nprovider: openai\nopenai:\n  model: é\n"],
    ["config.yml", "---\nprovider: 'openai'\nopenai: { model: é }"],
    ["config.toml", '# Mine\nprovider = "openai"\n\n[openai]\nmodel = "é"\n'],
  ])("is read from %s, with a BOM and CRLF", async (name, text) => {
    const files = { [`home/${name}`]: "\ufeff" + text.replaceAll("\n", "\r\n") };
    expect((await machine(files).launch({ apiKey: "k" })).config.openai.model).toBe("é");
  });

  test("is the one that AUTOHAND_CONFIG names", async () => {
    const { launch } = machine({ "work/other.yaml": "provider: xai\nxai: { model: m }" });
    const { config } = await launch({ apiKey: "k", env: { AUTOHAND_CONFIG: "other.yaml" } });
    expect(config).toMatchObject({ provider: "xai", xai: { apiKey: "k" } });
  });

  test.each([
    ["config.json", '{ "apiKey": hunter2-secret }', /cannot be read: .*(JSON|token|identifier)/i],
    ["config.json", '{ "apiKey": "hunter2-secret", }', /cannot be read/],
    ["config.yaml", "a: [hunter2-secret\nb: 1", /line \d/],
    ["config.toml", 'a = 1\napiKey = "hunter2-secret', /line 2/],
    ["config.yaml", "", /is empty/],
    ["config.toml", "\n", /is empty/],
    ["config.json", "[]", /something else/],
    ["config.json", Buffer.from("\ufeff{}", "utf16le"), /not UTF-8/],
  ])("when %s is broken, is named with the cause and no secret (%#)", async (name, text, cause) => {
    const error = await rejection(machine({ [`home/${name}`]: text }).launch());
    expect(error).toBeInstanceOf(ConfigError);
    expect(error.message).toContain(name);
    expect(error.message).toMatch(cause);
    expect(`${error.message} ${error.cause}`).not.toContain("hunter2");
  });

  test("must be the only one", async () => {
    const { launch } = machine({ "home/config.json": {}, "home/config.toml": "" });
    await expect(launch()).rejects.toThrow(/two configs/);
  });
});

describe("the launch", () => {
  test("blanks variables that would beat an explicit value, or let the model out of plan mode", async () => {
    const env = { AUTOHAND_AI_API_KEY: "env", AUTOHAND_AI_BASE_URL: "kept", CI: "1" };
    const launched = await machine().launch({ provider: "autohandai", apiKey: "k", env });
    expect(launched.env).toMatchObject({ ...env, AUTOHAND_AI_API_KEY: "", CI: "true" });
    const allowed = await machine().launch({}, { allowPlanExit: true });
    expect(allowed.env.AUTOHAND_NON_INTERACTIVE).toBe("1");
  });

  test("passes directories, sub-agents and a temperature of 0", async () => {
    const { root, launch } = machine({ "notes/a": "" });
    const agents = { critic: { description: "d", prompt: "p" } };
    const { args } = await launch({ addDirs: ["../notes"] }, { agents, temperature: 0 });
    expect(args.slice(2)).toEqual([
      "--temperature=1e-9",
      `--agents=${JSON.stringify(agents)}`,
      `--add-dir=${join(root, "notes")}`,
    ]);
  });

  test.each([
    [{}, {}, { thinking: "extended" }, /"openai" provider ignores the option "thinking"/],
    [{}, { provider: "ollama", apiKey: "k" }, {}, /ignores the option "apiKey"/],
    [{}, { provider: "anthropic" }, { model: "m" }, /no settings for "anthropic"/],
    [{}, { provider: "custom:none", apiKey: "k" }, { model: "m" }, /no settings for "custom:none"/],
    [{}, { provider: "anthropic", apiKey: "k" }, {}, /Give the agent a "model"/],
    [{}, { provider: "openai-compatible" }, { model: "m" }, /needs the option "baseUrl"/],
    [user({ provider: "OpenAI " }), {}, {}, /Write it "openai"/],
    [project({ provider: "llama.cpp" }), {}, {}, /Write it "llamacpp"/],
    [user({ openai: undefined }), {}, { model: "m" }, /no model provider/],
    [project({ provider: "xai" }), { provider: "openai" }, {}, /settings.local.json chooses "xai"/],
    [project({ agent: { maxIterations: 3 } }), {}, { maxSteps: 4 }, /"maxSteps" cannot exceed/],
    [{}, { args: ["--bare"] }, { allowedTools: [] }, /"allowedTools" cannot take effect/],
    [{}, { addDirs: ["nowhere"] }, {}, /extra directory .*nowhere does not exist/],
    [{}, { mcpServers: { down: { command: "c" } } }, {}, /MCP server "down"/],
  ])(
    "refuses by name what would not take effect (%#)",
    async (files, options, session, message) => {
      await expect(machine(files).launch(options, session)).rejects.toThrow(message);
    },
  );

  test.each([
    [{ args: ["--yolo=allow:read_file"] }, /allows everything/],
    [{ args: ["--unrestricted"] }, /permissionMode/],
    [{ args: ["--config", "x"] }, /AUTOHAND_CONFIG/],
    [{ baseURL: "http://x" }, /Did you mean "baseUrl"/],
    [{ baseUrl: "localhost:8080" }, /http or https URL/],
    [{ provider: "opnai" }, /"openai"/],
    [{ apiKey: "hunter2\n" }, /no spaces or line ends\.$/],
    [{ mcpServers: { a__b: { command: "c" } } }, /cannot be named/],
    [{ mcpServers: { a: { url: "http://x", command: "c" } } }, /"a" has no option "command"/],
    [{ mcpServers: { a: {} } }, /needs the option "command"/],
  ])("stdio(%j) is a ConfigError", (options, message) => {
    expect(() => stdio(options)).toThrow(ConfigError);
    expect(() => stdio(options)).toThrow(message);
  });
});
