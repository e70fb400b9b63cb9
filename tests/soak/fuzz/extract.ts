import assert from "node:assert/strict";
import fc from "fast-check";
import { extractJson } from "../../../src/schema/extract.ts";

const token = fc.constantFrom(
  ..."{}[]\":,\\ \n\t\r-1ea'\u2028",
  ...["<result>", "</result>", "```", "json", "true", "null", '"a"', '{"a":', ': "', '\\"'],
);

/** A slow, sure search: every piece of the text that parses. */
function everyValueIn(text) {
  const found = new Set();
  for (const { index: start } of text.matchAll(/[-\d"tfn{[]/g)) {
    for (const { index } of text.slice(start).matchAll(/[\d"el}\]]/g)) {
      try {
        found.add(JSON.stringify(JSON.parse(text.slice(start, start + index + 1))));
      } catch {
        // Most pieces are not JSON.
      }
    }
  }
  return found;
}

export const extractInventsNothing = fc.property(
  fc.string({ unit: token, maxLength: 16, size: "max" }),
  (text) => {
    const { values, fault } = extractJson(text);
    assert.ok(fault);
    const real = values.length > 0 && everyValueIn(text);
    for (const value of values) assert.ok(real.has(JSON.stringify(value)));
  },
);

const unit = fc.string({ unit: token, minLength: 1, maxLength: 4 });

/** A search that went back over the text would run into the soak's cap on one case. */
export const extractIsLinear = fc.property(unit, unit, (head, body) => {
  const text = `<result>1</result>\n${head}${body.repeat(200_000 / body.length)}`;
  assert.equal(extractJson(text).values.at(-1), 1);
});
