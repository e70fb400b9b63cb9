import { BOM, withoutBom } from "./text_file.ts";

/** A lone CR ends a line only in a text with no LF. Elsewhere it is part of its line. */
function breakIn(text: string): RegExp {
  return text.includes("\n") ? /\r?\n/g : /\r/g;
}

/** A file's text as the model sees it: no BOM, and LF at the end of each line. */
export function plainText(text: string): string {
  return withoutBom(text).replace(breakIn(text), "\n");
}

/** A file's lines, without their ends. */
export function linesOf(text: string): string[] {
  const lines = plainText(text).split("\n");
  if (lines.at(-1) === "") lines.pop();
  return lines;
}

/**
 * Gives `plain`, whose lines end in LF, the BOM and line ends of the file that it replaces. Where
 * that file mixes them, a line that stays keeps its own end, and a new line gets the commonest.
 */
export function inStyleOf(original: string, plain: string): string {
  const bom = original.startsWith(BOM) ? BOM : "";
  const ends: readonly string[] = original.match(breakIn(original)) ?? [];
  const crlfs = ends.filter((end) => end === "\r\n").length;
  if (crlfs === 0 || crlfs === ends.length) return bom + plain.replaceAll("\n", ends[0] ?? "\n");

  const usual = crlfs * 2 > ends.length ? "\r\n" : "\n";
  const before = plainText(original).split("\n").slice(0, -1);
  const after = plain.split("\n");
  const unended = after.pop();
  const shared = Math.min(before.length, after.length);
  let head = 0;
  while (head < shared && before[head] === after[head]) head++;
  let tail = 0;
  while (head + tail < shared && before.at(-1 - tail) === after.at(-1 - tail)) tail++;

  const between = new Map<string | undefined, (string | undefined)[]>();
  for (let index = before.length - tail - 1; index >= head; index--) {
    if (!between.get(before[index])?.push(ends[index])) between.set(before[index], [ends[index]]);
  }
  const ended = after.map((line, index) => {
    if (index < head) return line + ends[index];
    if (index >= after.length - tail) return line + ends.at(index - after.length);
    return line + (between.get(line)?.pop() ?? usual);
  });
  return bom + ended.join("") + unended;
}
