import { defineConfig } from "vitest/config";
import { shared } from "./vitest.config.ts";

export default defineConfig({
  ...shared,
  test: {
    ...shared.test,
    include: ["tests/live/**/*.test.ts"],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // Each test starts a whole CLI.
    fileParallelism: false,
  },
});
