// Rewrites `exports` in package.json from the list in deno.json.
import { writeFileSync } from "node:fs";
import { npmExports, readJson, root } from "./entries.mjs";

const manifest = { ...readJson("package.json"), exports: npmExports };
writeFileSync(root + "package.json", JSON.stringify(manifest, null, 2) + "\n");
