import { execFileSync } from "node:child_process";
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll } from "vitest";

const ESBUILD = fileURLToPath(new URL("../../node_modules/.bin/esbuild", import.meta.url));

/** Bundles a TypeScript file into a script that Node runs, kept until the test file ends. */
export function executable(source: URL) {
  const folder = mkdtempSync(join(tmpdir(), "executable-"));
  afterAll(() => rmSync(folder, { recursive: true }));
  const file = join(folder, "main.mjs");
  execFileSync(ESBUILD, [
    fileURLToPath(source),
    `--outfile=${file}`,
    "--banner:js=#!/usr/bin/env node",
    ...["--bundle", "--platform=node", "--format=esm", "--target=node20", "--log-level=error"],
  ]);
  chmodSync(file, 0o755);
  return file;
}
