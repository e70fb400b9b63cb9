import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { stringify as toToml } from "smol-toml";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { stringify as toYaml } from "yaml";
import { call, open, shell, write } from "../support/helpers.ts";
import { modelServer, world } from "./world.ts";

const systemPromptOf = ({ messages }) => messages[0].content;

describe("session options on the real CLI", () => {
  test("model and temperature reach the provider, and can be changed", async () => {
    const { transport, calls } = await world(["One.", "Two.", "Three."]);
    const agent = await open({ transport, model: "first", temperature: 0.9 });
    await agent.run("My number is 42");
    await agent.setModel("second");
    await agent.run("Again");
    await agent.setTemperature(0);
    await agent.run("Once more");
    expect(calls).toMatchObject([
      { model: "first", temperature: 0.9 },
      { model: "second", temperature: 0.9 },
      { model: "second", temperature: expect.closeTo(0, 6) },
    ]);
    expect(JSON.stringify(calls[2].messages)).toContain("My number is 42");
  });

  test("instructions are added, and systemPrompt replaces", async () => {
    const { transport, calls } = await world(["One.", "Two."]);
    await (await open({ transport, instructions: "./README.md" })).run("Hello");
    await (await open({ transport, systemPrompt: "Be terse.", instructions: "--help" })).run(
      "Hello",
    );
    expect(systemPromptOf(calls[0])).toMatch(/^You are Autohand[^]*\.\/README\.md/);
    expect(systemPromptOf(calls[1])).toBe("Be terse.\n\n--help");
  });

  test("a sub-agent gets its prompt, and is held to allowedTools", async () => {
    const { transport, calls, read } = await world([
      call("delegate_task", { agent_name: "critic", task: "Look" }),
      write("a.txt", "alpha"),
      "Looks fine.",
      "Done.",
    ]);
    const agent = await open({
      transport,
      agents: { critic: { description: "Criticises", prompt: "You are a harsh critic." } },
      allowedTools: ["delegate_task"],
      permissionMode: "unrestricted",
    });
    expect((await agent.run("Go on")).text).toBe("Done.");
    expect(systemPromptOf(calls[1])).toContain("You are a harsh critic.");
    expect(JSON.stringify(calls[2].messages)).toContain("not among the allowedTools");
    expect(read("a.txt")).toBeUndefined();
  });

  test.each([[undefined, 2], [3, 3]])(
    "with a saved limit of 2, maxSteps %s stops at %i",
    async (maxSteps, turns) => {
      const script = ["a", "b", "c", "d"].map((path) => call("read_file", { path }));
      const config = { agent: { autoMemory: false, maxIterations: 2 } };
      const { transport } = await world(script, { config });
      const result = await (await open({ transport, maxSteps })).run("Look");
      expect(result).toMatchObject({ status: "stopped", stopReason: "max_steps", turns });
    },
  );

  test.each([
    ["by default", {}, {}, {}, undefined],
    ["with CI=1", {}, { CI: "1", AUTOHAND_NON_INTERACTIVE: "1" }, {}, undefined],
    ["with CI=1 in .env", {}, { CI: undefined }, { ".env": "CI=1\n" }, undefined],
    ["when it is allowed", { allowPlanExit: true }, {}, {}, "alpha"],
  ])("the model tries to leave plan mode %s", async (_, options, env, files, written) => {
    const { launch, read } = await world([
      call("plan", { notes: "1. Write a.txt\n2. Check it" }),
      call("exit_plan_mode", { summary: "Two steps" }),
      write("a.txt", "alpha"),
      "Done.",
    ], { files });
    const transport = launch({ env });
    const agent = await open({
      transport,
      planMode: true,
      permissionMode: "unrestricted",
      ...options,
    });
    await agent.run("Think it over");
    expect(read("a.txt")).toBe(written);
  });
});

describe("host options on the real CLI", () => {
  const bearer = ({ headers }) => headers.authorization ?? headers["api-key"];

  test.each([
    "openai",
    "openai-compatible",
    "autohandai",
    "azure",
    "cerebras",
    "deepseek",
    "llmgateway",
    "nvidia",
    "sakana",
    "zai",
  ])(
    "provider %s gets the key and the model at baseUrl, whatever the environment says",
    async (provider) => {
      const { launch, url, calls } = await world([]);
      const other = await modelServer(["Hello from elsewhere."]);
      const env = {
        AUTOHAND_AI_API_KEY: "from-env",
        AUTOHAND_AI_BASE_URL: url,
        AZURE_OPENAI_KEY: "from-env",
        AZURE_OPENAI_ENDPOINT: url,
      };
      const transport = launch({ provider, apiKey: "explicit-key", baseUrl: other.url, env });
      const { text } = await (await open({ transport, model: "fantail" })).run("Hello");
      expect([text, calls.length]).toEqual(["Hello from elsewhere.", 0]);
      expect(bearer(other.calls[0])).toContain("explicit-key");
    },
  );

  test("the environment beats the user's config", async () => {
    const { launch, url, calls, put, configPath, settings } = await world(["Hello."]);
    const autohandai = { plan: "cloud", model: "fantail", apiKey: "from-config", baseUrl: url };
    put(configPath, JSON.stringify({ ...settings, provider: "autohandai", autohandai }));
    await (await open({ transport: launch({ env: { AUTOHAND_AI_API_KEY: "from-env" } }) })).run(
      "Hi",
    );
    expect(bearer(calls[0])).toBe("Bearer from-env");
    expect(readFileSync(configPath, "utf8")).not.toContain("from-env");
  });

  test("thinking reaches the anthropic provider", async () => {
    const reply = {
      type: "message",
      role: "assistant",
      content: [{ type: "text", text: "Thought." }],
      stop_reason: "end_turn",
      usage: { input_tokens: 100, output_tokens: 20 },
    };
    const { launch } = await world([]);
    const { url, requests } = await modelServer([], { "/v1/messages": reply });
    const transport = launch({ provider: "anthropic", apiKey: "explicit-key", baseUrl: url });
    const agent = await open({ transport, model: "claude-sonnet-5", thinking: "extended" });
    await agent.run("Hello", { throwOnError: false });
    expect(requests[0].headers["x-api-key"]).toBe("explicit-key");
    expect(JSON.parse(requests[0].body).thinking).toMatchObject({ type: "adaptive" });
  });

  test("a model does not hide that there is no provider", async () => {
    const { transport } = await world([], { config: { openai: undefined } });
    await expect(open({ transport, model: "m" })).rejects.toThrow(/no model provider/);
  });

  test.each([
    ["config.json", (settings) => JSON.stringify(settings, null, 2)],
    ["config.yaml", toYaml],
    ["config.toml", toToml],
  ])(
    "%s with a BOM and CRLF is the base of a private config that leaves no trace",
    async (name, save) => {
      const { launch, home, root, configPath, settings, put, calls } = await world(["Hello."]);
      const saved = "\ufeff" + save(settings).replaceAll("\n", "\r\n");
      rmSync(configPath);
      put(join(home, name), saved);
      put(join(root, "tmp", "keep"), "");
      vi.stubEnv("TMPDIR", join(root, "tmp"));
      onTestFinished(() => void vi.unstubAllEnvs());
      const configs = () =>
        readdirSync(join(root, "tmp"), { recursive: true }).filter((path) => /config/.test(path));

      const agent = await open({ transport: launch({ apiKey: "explicit-key" }) });
      await agent.run("Hello");
      expect(bearer(calls[0])).toBe("Bearer explicit-key");
      expect(configs()).toEqual([]);
      await agent.close();
      expect(readFileSync(join(home, name), "utf8")).toBe(saved);
    },
  );

  test.each([
    { permissions: { mode: "unrestricted" } },
    { permissions: { allPathsAllowed: true } },
    { ui: { autoConfirm: true } },
  ])("%j in the user's config approves nothing", async (config) => {
    const { transport, read } = await world([write("a.txt", "alpha"), "No."], { config });
    const { denied } = await (await open({ transport })).run("Go on");
    expect([denied[0].reason, read("a.txt")]).toEqual(["no_handler", undefined]);
  });

  test("an always decision is saved in the user's config, or refused by name", async () => {
    const script = [shell("echo one"), "Done.", shell("echo two"), "Done."];
    const { launch, configPath, url } = await world(script);
    const onPermission = () => "allow_always_user";

    const refused = await (await open({ transport: launch({ apiKey: "k" }), onPermission })).run(
      "Go",
    );
    expect(refused.denied[0].error.message).toContain('"allow_always_user" is not on offer');

    // Passed in `env`, this variable would call for a private config too.
    vi.stubEnv("AUTOHAND_API_URL", url);
    onTestFinished(() => void vi.unstubAllEnvs());
    await (await open({ transport: launch({}, ["AUTOHAND_API_URL"]), onPermission })).run("Go");
    expect(readFileSync(configPath, "utf8")).toContain("echo two");
  });

  test("addDirs opens more directories", async () => {
    const look = (name) => ({ name: "read_file", args: { path: join(root, name, "todo.txt") } });
    const { launch, root, put } = await world([
      () => ({ tools: ["a", "b", "c"].map(look) }),
      "Read.",
    ]);
    for (const name of ["a", "b", "c"]) put(join(root, name, "todo.txt"), name);
    const agent = await open({ transport: launch({ addDirs: ["../a", join(root, "b")] }) });
    expect((await agent.run("Look")).toolCalls.map((c) => c.success)).toEqual([true, true, false]);
  });
});
