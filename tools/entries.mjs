// The package's entries, read from the one list of them: `exports` in deno.json.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

/** The repository's folder, with a separator at the end. */
export const root = fileURLToPath(new URL("..", import.meta.url));

export function readJson(path) {
  return JSON.parse(readFileSync(root + path, "utf8"));
}

const { name, exports } = readJson("deno.json");
const { bin = {} } = readJson("package.json");

/**
 * For "./stdio": the `specifier` "@isohand/sdk/stdio", its `source`, and its `output` name in
 * dist/. An entry `isBin`, and runs when imported, if `bin` in package.json names its output.
 */
export const entries = Object.entries(exports).map(([subpath, path]) => {
  const output = subpath === "." ? "index" : subpath.slice(2);
  const isBin = Object.values(bin).some((file) => file.endsWith(`dist/${output}.js`));
  return { subpath, specifier: name + subpath.slice(1), source: path.slice(2), output, isBin };
});

/** The entries that can be imported. */
export const libraries = entries.filter(({ isBin }) => !isBin);

/** What `exports` in package.json has to be. Only JSR needs a program among them. */
export const npmExports = Object.fromEntries(libraries.map(({ subpath, output }) => [
  subpath,
  { types: `./dist/${output}.d.ts`, default: `./dist/${output}.js` },
]));
