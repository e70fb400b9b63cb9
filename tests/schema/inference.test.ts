import ts from "typescript";
import { expect, test } from "vitest";
import { root } from "../../tools/entries.mjs";

test("the compiler infers the value's type from each kind of schema", { timeout: 120_000 }, () => {
  const file = `${root}tests/schema/inference.ts`;
  const program = ts.createProgram([file], {
    target: ts.ScriptTarget.ESNext,
    module: ts.ModuleKind.NodeNext,
    strict: true,
    exactOptionalPropertyTypes: true,
    allowImportingTsExtensions: true,
    noEmit: true,
    types: [],
  });
  const faults = program.getSemanticDiagnostics(program.getSourceFile(file));
  expect(ts.formatDiagnostics(faults, ts.createCompilerHost({}))).toBe("");
});
