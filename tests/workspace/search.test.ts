import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { context, project } from "./support.ts";

const bare = { beforeContext: 0, afterContext: 0 };

describe("list_tree", () => {
  test("lists to a depth, without what git ignores unless that is asked for", async () => {
    const { use } = project({
      ".git/HEAD": "",
      ".gitignore": "\uFEFFout/\r\n*.log\r\n",
      "out/a/b.js": "",
      "out/a/c.log": "",
      "src/deep/x": "",
    });
    expect(await use("list_tree")).toBe(".gitignore\nsrc/\nsrc/deep/");
    expect(await use("list_tree", { path: "src", depth: 5 })).toBe("src/deep/\nsrc/deep/x");
    expect(await use("list_tree", { path: "out" })).toBe("out/a/\nout/a/b.js");
    expect(await use("list_tree", { path: "out/a" })).toBe("out/a/b.js");
    expect(await use("list_tree", { path: "src/deep/x" })).toMatch(/^Error: .* not a folder/);
    expect(await use("list_tree", { path: "no" })).toBe("Error: no does not exist.");
  });

  test("says when there is more than fits", async () => {
    const names = Array.from({ length: 150 }, (_, n) => [`${n}`.padEnd(200, "x"), ""]);
    const listing = await project(Object.fromEntries(names)).use("list_tree");
    expect(listing).toMatch(/^(\d+x+\n)+\[There is more/);
  });

  test("agrees with git about nested .gitignore files", async () => {
    const names = ["a.log", "A.LOG", "b.txt", "out/c.txt", "out/a.log", "out/out/b.txt"];
    const files = ["", "src/", "src/lib/"].flatMap((folder) => names.map((name) => folder + name));
    const { root, put, plan } = project(Object.fromEntries(files.map((name) => [name, ""])));
    const git = (...args) => execFileSync("git", args, { cwd: root, encoding: "utf8" });
    git("init", "-q");
    const patterns = [
      "*.log",
      "out/",
      "/out",
      "b.txt",
      "lib",
      "lib/*",
      "**/out/c.txt",
      "out/**",
      "*/",
    ];
    const rules = fc.array(fc.constantFrom(...patterns.flatMap((rule) => [rule, `!${rule}`])), {
      maxLength: 3,
    });
    await fc.assert(
      fc.asyncProperty(fc.tuple(rules, rules, rules), async (all) => {
        ["", "src/", "src/lib/"].forEach((at, n) => put(`${at}.gitignore`, all[n].join("\n")));
        const listing = await plan("list_tree", { depth: 9 }).run(context());
        const ours = listing.split("\n").filter((name) => !name.endsWith("/"));
        const theirs = git(
          "-c",
          "core.ignoreCase=false",
          "ls-files",
          "-o",
          "--exclude-per-directory=.gitignore",
        );
        expect(ours.sort()).toEqual(theirs.trim().split("\n").sort());
      }),
      { seed: 5, numRuns: 60 },
    );
  });
});

describe("fff_grep", () => {
  test("shows each line once, with two lines around a match", async () => {
    const { use } = project({ "d/a": "\uFEFF1\r\n2\r\n3\r\nhit\r\nhit\r\n6\r\n7\r\n8\r\n" });
    expect(await use("fff_grep", { query: "^hit$" }))
      .toBe("d/a-2-2\nd/a-3-3\nd/a:4:hit\nd/a:5:hit\nd/a-6-6\nd/a-7-7");
  });

  test.each([
    [{ query: "sum(a)" }, "a:1:sum(a)"],
    [{ query: "Sum|É" }, "a:2:Sum\na:3:É"],
    [{ query: "sum" }, "a:1:sum(a)\na:2:Sum"],
    [{ query: "sum", caseSensitive: true }, "a:1:sum(a)"],
    [{ query: "^\\p{Lu}$", caseSensitive: true }, "a:3:É"],
    [{ query: "sum(" }, expect.stringMatching(/^a:1:sum\(a\)\n.*taken as plain text/)],
    [{ query: "sum", limit: 1 }, expect.stringMatching(/^a:1:sum\(a\)\n\[There are more/)],
    [{ query: "sum", limit: 2, path: "a" }, "a:1:sum(a)\na:2:Sum"],
    [{ query: "sum", exclude: "*.js, a" }, "No matches."],
    [{ query: "a\nb" }, expect.stringContaining("cannot span lines")],
    [{ query: "a", path: "b" }, "Error: b does not exist."],
  ])("answers %j", async (args, answer) => {
    const { use } = project({ a: "sum(a)\nSum\nÉ\n" });
    expect(await use("fff_grep", { ...bare, ...args })).toEqual(answer);
  });

  test("honours the .gitignore files above and below its path", async () => {
    const { use } = project({
      ".gitignore": "*.log",
      "src/a.log": "hit",
      "src/sub/.gitignore": "!keep.log\nb",
      "src/sub/keep.log": "hit",
      "src/sub/b": "hit",
    });
    expect(await use("fff_grep", { query: "hit", path: "src" })).toBe("src/sub/keep.log:1:hit");
  });

  test("names text that it could not search, and passes over binaries and FIFOs", async () => {
    const files = { bin: "hit\0", big: "hit".repeat(9), latin: new Uint8Array([0xe9]), z: "hit" };
    const { use, at } = project(files, { maxFileBytes: 10 });
    execFileSync("mkfifo", [at("fifo"), at(".gitignore")]);
    expect((await use("fff_grep", { query: "hit" })).split("\n")).toEqual([
      "z:1:hit",
      expect.stringContaining("Not searched: big is too large"),
      expect.stringContaining("Not searched: latin is not UTF-8"),
    ]);
  });

  test("shows the part of a long line that matches, and no more than a page", async () => {
    const { use } = project({ a: `${"x".repeat(3000)}hit${"y".repeat(3000)}\n`.repeat(99) });
    const answer = await use("fff_grep", { query: "hit", limit: 99 });
    expect(answer).toMatch(/^(a:\d+:…x+hity+…\n)+\[There is more than fits/);
  });

  test.each(["(a+)+$", "a*a*a*a*a*a*b$", "^(.|..)*x"])(
    "answers %s, which backtracking cannot",
    async (query) => {
      const { use } = project({ a: `b${"a".repeat(300)}!\n`.repeat(20), z: "xba\nxab" });
      expect(await use("fff_grep", { query, ...bare })).toMatch(/^(z:\d:x..\n?)+$/);
    },
  );

  test("gives up on a pattern that is too large for the text", async () => {
    // Counting in binary keeps the matcher from meeting any state twice.
    const text = Array.from({ length: 100_000 }, (_, n) => n.toString(2)).join("");
    const { use } = project({ one: text, two: text });
    const query = `0${"[01]{1000}".repeat(9)}[^01]`;
    expect(await use("fff_grep", { query })).toMatch(/^Error: .*too long to match in two/);
  });

  test("stops when it is aborted", async () => {
    const action = project({ a: "hit" }).plan("fff_grep", { query: "hit" });
    const signal = AbortSignal.abort(new Error("Stop."));
    await expect(action.run(context({ signal }))).rejects.toThrow("Stop.");
  });
});
