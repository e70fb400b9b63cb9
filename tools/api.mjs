// Fails if the built package's public API differs from tools/api.txt. `--update` rewrites that file.
import { readFileSync, writeFileSync } from "node:fs";
import process from "node:process";
import { createPatch } from "diff";
import ts from "typescript";
import { libraries, root } from "./entries.mjs";
import { fail } from "./steps.mjs";

const SNAPSHOT = `${root}tools/api.txt`;
const fileOf = ({ output }) => `${root}dist/${output}.d.ts`;
const program = ts.createProgram(libraries.map(fileOf), {
  module: ts.ModuleKind.NodeNext,
  target: ts.ScriptTarget.ESNext,
  types: [],
});
const checker = program.getTypeChecker();
const printer = ts.createPrinter({ removeComments: true, newLine: ts.NewLineKind.LineFeed });

/** Every declaration that an export is or mentions, as text. */
const reached = new Map();

function reach(symbol) {
  const target = symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
  for (const node of target.declarations ?? []) {
    const file = node.getSourceFile();
    const isOurs = !program.isSourceFileDefaultLibrary(file);
    const isTopLevel = ts.isSourceFile(node.parent) || ts.isVariableDeclaration(node);
    if (!isOurs || !isTopLevel || reached.has(node)) continue;
    const text = printer.printNode(ts.EmitHint.Unspecified, node, file);
    reached.set(node, { name: target.name, text: text.replace(/^(export )?(declare )?/, "") });
    reachWithin(node);
  }
}

function reachWithin(node) {
  const symbol = ts.isIdentifier(node) && checker.getSymbolAtLocation(node);
  if (symbol) reach(symbol);
  ts.forEachChild(node, reachWithin);
}

const lists = libraries.map((entry) => {
  const module = checker.getSymbolAtLocation(program.getSourceFile(fileOf(entry)));
  const exported = checker.getExportsOfModule(module);
  exported.forEach(reach);
  return [entry.specifier, ...exported.map(({ name }) => `  ${name}`).sort()].join("\n");
});
const declarations = [...reached.values()]
  .sort((a, b) => a.name.localeCompare(b.name, "en"))
  .map(({ text }) => text.replace(/^ +#private;\n/m, ""));
const api = [...lists, ...declarations].join("\n\n") + "\n";

if (process.argv.includes("--update")) writeFileSync(SNAPSHOT, api);
const kept = readFileSync(SNAPSHOT, "utf8");
if (kept !== api) {
  fail(
    `${createPatch("tools/api.txt", kept, api)}\nThe public API has changed. Programs written ` +
      "against a release must keep working; if they will, run `npm run api`.",
  );
}
