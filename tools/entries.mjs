// The package's entries, read from the one list of them: `exports` in deno.json.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

/** The repository's folder. */
export const root = fileURLToPath(new URL("..", import.meta.url));

export function readJson(path) {
  return JSON.parse(readFileSync(root + path, "utf8"));
}

const { name, exports } = readJson("deno.json");

/** For "./stdio": the `specifier` "@isohand/sdk/stdio", its `source`, and `output` in dist/. */
export const entries = Object.entries(exports).map(([subpath, path]) => ({
  subpath,
  specifier: name + subpath.slice(1),
  source: path.slice(2),
  output: subpath === "." ? "index" : subpath.slice(2),
}));
