import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { PROGRAM, releases } from "../stdio/install_server.ts";
import { call, machine } from "./support.ts";

async function withMirror(faults = {}) {
  const here = machine();
  const { releasesUrl, asked } = await releases(undefined, faults);
  return { ...here, asked, env: { ...here.env, ISOHAND_RELEASES_URL: releasesUrl } };
}

describe("isohand install-cli", () => {
  test.each([false, true])("shows progress and prints the path (terminal: %s)", async (tty) => {
    const here = await withMirror();
    const path = join(here.home, ".autohand", "bin", "autohand");
    const { code, out, err } = await call(["install-cli", "0.8.2"], here, { tty });
    expect([code, out, readFileSync(path, "utf8")]).toEqual([0, `${path}\n`, PROGRAM]);
    expect(err).toMatch(/100%\n.*login/s);
    expect(err.includes("\r")).toBe(tty);
    expect(here.asked[0]).toContain("/v0.8.2/");
  });

  test("exits 1 on a bad checksum, and 2 on a bad version", async () => {
    const here = await withMirror({ checksum: "0".repeat(64) });
    expect(await call(["install-cli"], here))
      .toMatchObject({ code: 1, out: "", err: expect.stringContaining("SHA-256") });
    expect(await call(["install-cli", "newest"], here))
      .toMatchObject({ code: 2, err: expect.stringContaining("VERSION must be") });
  });
});
