import { entries, readJson, root } from "./entries.mjs";

const { dependencies, peerDependencies } = readJson("package.json");

/** How esbuild makes the npm package. What users are not made to install is bundled in. */
export const bundleOptions = {
  absWorkingDir: root,
  entryPoints: entries.map(({ source, output }) => ({ in: source, out: output })),
  outdir: "dist",
  chunkNames: "chunks/[hash]",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "neutral",
  target: "es2022",
  external: ["node:*", ...Object.keys({ ...dependencies, ...peerDependencies })],
  metafile: true,
};
