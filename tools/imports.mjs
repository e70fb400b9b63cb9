import ts from "typescript";

/** Every specifier that some code imports or re-exports, for values or for types. */
export function specifiersIn(code) {
  const specifiers = new Set();
  // `ts.preProcessFile` is shorter, but misses `export * as`.
  const visit = (node) => {
    const specifier = node.expression?.kind === ts.SyntaxKind.ImportKeyword
      ? node.arguments[0]
      : ts.isImportTypeNode(node)
      ? node.argument.literal
      : node.moduleSpecifier;
    if (specifier && ts.isStringLiteralLike(specifier)) specifiers.add(specifier.text);
    ts.forEachChild(node, visit);
  };
  visit(ts.createSourceFile("code.ts", code, ts.ScriptTarget.Latest));
  return [...specifiers];
}
