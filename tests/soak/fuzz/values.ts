import fc from "fast-check";

/** JSON values of every type, with the keys that trip code up. */
export const junk = fc.oneof(
  fc.constantFrom(null, true, 0, -1, 1.5, 2 ** 53, "", "__proto__", "constructor", [], [null], {}),
  fc.constantFrom('{"toString":0,"valueOf":0}', '{"__proto__":{"a":1}}').map((t) => JSON.parse(t)),
  fc.json({ maxDepth: 2 }).map((text) => JSON.parse(text)),
);

/** A copy of a JSON value in which node `at`, counting round, is `replacement` or is missing. */
export function replaceNode(value, at: number, replacement) {
  const root = { value: JSON.parse(JSON.stringify(value)) };
  const places = [];
  const walk = (parent) => {
    for (const [key, child] of Object.entries(parent)) {
      places.push([parent, key]);
      if (typeof child === "object" && child) walk(child);
    }
  };
  walk(root);
  const [parent, key] = places[at % places.length];
  if (replacement === undefined) delete parent[key];
  else parent[key] = replacement;
  return root.value;
}

/** A number that is spread evenly, where fast-check would favour small ones. */
export const anywhere = fc.noBias(fc.nat(100_000));
