import process from "node:process";
import { describe, expect, test } from "vitest";
import { call, jsonLines } from "../command/support.ts";
import { commandLines, describeTerminal, launchOnTerminal } from "../command/terminal.ts";
import { call as use, shell, write } from "../support/helpers.ts";
import { world } from "./world.ts";

const lines = commandLines();
const files = { "a.txt": "one\ntwo\n" };

async function machine(script = [], config = {}) {
  const here = await world(script, { files, config });
  const { PATH, AUTOHAND_CLI_PATH } = process.env;
  return { ...here, env: { PATH, AUTOHAND_CLI_PATH, NO_COLOR: "1", ...here.env } };
}

describe("isohand on the real CLI", () => {
  test("run answers, and denies what --allow does not name", async () => {
    const here = await machine([shell("echo from-$((1+1))"), write("b.txt", "b\n"), "Done."]);
    const { code, out, err } = await call(["run", "--allow", "run_command", "Go"], here);
    expect([code, out, here.read("b.txt")]).toEqual([0, "Done.\n", undefined]);
    expect(err).toMatch(
      /Using the Autohand CLI.*│ from-2\n.*● write_file b.txt\n {2}│ \+b\n {2}Denied/s,
    );
  });

  test("a directory outside the workspace is shown, and --allow does not grant it", async () => {
    const script = [];
    const here = await machine(script);
    script.push(use("request_directory_access", { path: here.home, reason: "To look" }), "Done.");
    const { err } = await call(["run", "--allow", "request_directory_access", "Go"], here);
    expect(err).toContain(`● directory outside the workspace ${here.home}\n  │ To look\n  Denied`);
  });

  test("--continue sends the earlier conversation", async () => {
    const here = await machine(["Noted.", "Mauve."]);
    expect((await call(["run", "--continue", "I like mauve"], here)).err).toContain("a new one");
    const { out, err } = await call(["run", "--continue", "--json", "Which colour?"], here);
    expect(err).not.toContain("a new one");
    expect(jsonLines(out).at(-1)).toMatchObject({ type: "agent_end", status: "completed" });
    expect(JSON.stringify(here.calls.at(-1).messages)).toContain("I like mauve");
  });

  test("a failed run exits 1", async () => {
    const here = await machine([{ error: { status: 401, message: "Bad key" } }]);
    expect(await call(["run", "Go"], here)).toMatchObject({ code: 1, out: "" });
  });

  test("doctor finds all well, without a call to the model", async () => {
    const here = await machine();
    const { code, out } = await call(["doctor"], here);
    expect(out).toMatch(
      /✓ CLI .*version \d+\.\d+.*✓ Login.*✓ Provider .*gpt-4o-mini.*Ready in \d+ ms/s,
    );
    expect([code, here.calls]).toEqual([0, []]);
  });

  test.each([
    [{ auth: undefined }, /✗ Login .*autohand login/],
    [{ openai: undefined }, /✗ Provider .*autohand --setup/],
  ])("doctor gives the remedy for %o", async (config, remedy) => {
    expect(await call(["doctor"], await machine([], config)))
      .toMatchObject({ code: 1, out: expect.stringMatching(remedy) });
  });
});

describeTerminal("isohand on the real CLI and a terminal", () => {
  test.each(["node", "deno"])("on %s, y approves an edit and Ctrl-C stops", async (runtime) => {
    const blocks = "<<<<<<< SEARCH\none\n=======\n1\n>>>>>>> REPLACE";
    const here = await machine([
      write("a.txt", "one\n2\n"),
      use("search_replace", { path: "a.txt", blocks }),
      shell("touch c.txt"),
      "Went on.",
    ]);
    const command = launchOnTerminal([...lines[runtime], "run", "Go"], here);
    for (const [index, answer] of ["y\n", "y\n", "\x03"].entries()) {
      await command.shows("[y/N]", index + 1);
      command.type(answer);
    }
    const { code, out } = await command;
    expect(out).toMatch(/│ -two\s+│ \+2\s+Allow write_file\?.*│ \+1.*● run_command touch c.txt/s);
    expect([code, here.read("a.txt"), here.read("c.txt"), here.calls.length])
      .toEqual([130, "1\n2\n", undefined, 3]);
  });
});
