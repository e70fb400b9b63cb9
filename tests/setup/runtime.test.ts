// What the other tests take for granted of vitest.config.ts, on every runtime.
import { expect, test } from "vitest";

test("`await using` disposes of its value", async () => {
  const calls = [];
  {
    await using _resource = { [Symbol.asyncDispose]: () => Promise.resolve(calls.push("dispose")) };
    calls.push("body");
  }
  expect(calls).toEqual(["body", "dispose"]);
});

test("WebSocket is a global", () => {
  expect(typeof WebSocket).toBe("function");
});
