import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { expect, test } from "vitest";
import { entries, root } from "../../tools/entries.mjs";
import { specifiersIn } from "../../tools/imports.mjs";

/** From the bottom up. A file may import from its own layer and from those below. */
const CORE = [
  ["src/internal/", "src/errors.ts", "src/session_options.ts", "src/tool.ts", "src/transport.ts"],
  ["src/rpc/"],
  ["src/protocol/", "src/schema/"],
  ["src/client/"],
  ["src/agent/"],
  ["mod.ts"],
  ["src/integrations/"],
];
/** The far side of the seam, which stands on the protocol and which the core never imports. */
const BACKENDS = ["transports/", "src/testing/", "src/bridge/", "src/engine/", "src/workspace/"];
/** The top: it uses only what any application can, and nothing imports it. */
const COMMAND = "src/command/";

const within = (places, path) => places.some((place) => path.startsWith(place));
const layerOf = (path) => CORE.findIndex((places) => within(places, path));
const read = (path) => readFileSync(root + path, "utf8");

const files = ["src", "transports"]
  .flatMap((top) => readdirSync(root + top, { recursive: true }).map((path) => `${top}/${path}`))
  .map((path) => path.replaceAll("\\", "/"))
  .filter((path) => path.endsWith(".ts"))
  .concat("mod.ts");

/** The package's own files that `path` imports, for values or for types. */
function importsOf(path) {
  return specifiersIn(read(path)).flatMap((name) =>
    name.startsWith(".")
      ? posix.join(posix.dirname(path), name)
      : entries.find(({ specifier }) => specifier === name)?.source ?? []
  );
}

function mayImport(from, to) {
  if (from.startsWith(COMMAND)) {
    return within([COMMAND, "deno.json"], to) || entries.some(({ source }) => source === to);
  }
  const isBackend = within(BACKENDS, from);
  if (layerOf(to) === -1) return isBackend && within(BACKENDS, to);
  return layerOf(to) <= layerOf(isBackend ? "src/protocol/" : from);
}

test("every source file has a layer", () => {
  expect(files.filter((path) => layerOf(path) === -1 && !within([...BACKENDS, COMMAND], path)))
    .toEqual([]);
});

test("imports point down only", () => {
  const imports = files.flatMap((from) => importsOf(from).map((to) => ({ from, to })));
  expect(imports).toContainEqual({ from: "src/rpc/peer.ts", to: "src/transport.ts" });
  expect(imports.filter(({ from, to }) => !mayImport(from, to))).toEqual([]);
});

test("the JSON-RPC layer knows nothing of Autohand", () => {
  const rpc = files.filter((path) => path.startsWith("src/rpc/"));
  expect(rpc).not.toEqual([]);
  expect(rpc.filter((path) => /autohand/i.test(read(path)))).toEqual([]);
});
