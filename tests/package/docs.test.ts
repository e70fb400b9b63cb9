import { existsSync, readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { expect, test } from "vitest";
import { root } from "../../tools/entries.mjs";

const pages = readdirSync(`${root}docs`).filter((name) => name.endsWith(".md"))
  .map((name) => `docs/${name}`);
const prose = (path) => readFileSync(root + path, "utf8").replace(/^```[^]*?^```/gm, "");

const anchorsOf = (path) =>
  [...prose(path).matchAll(/^#+ (.*)/gm)]
    .map(([, title]) => title.toLowerCase().replace(/[^\w\- ]/g, "").replaceAll(" ", "-"));

const linksOf = (path) =>
  [...prose(path).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(([, file, anchor]) => (
    { target: file ? posix.join(posix.dirname(path), file) : path, anchor }
  ));

test.each(["README.md", "examples/README.md", ...pages])(
  "every link in %s leads somewhere",
  (path) => {
    const isBroken = ({ target, anchor }) =>
      !existsSync(root + target) || (anchor && !anchorsOf(target).includes(anchor));
    expect(linksOf(path).filter(isBroken)).toEqual([]);
  },
);

test("the README links to every page", () => {
  const linked = linksOf("README.md").map(({ target }) => target);
  expect(pages.filter((page) => !linked.includes(page))).toEqual([]);
});
