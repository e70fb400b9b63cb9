import { expect, test } from "vitest";
import { checkResult } from "../../src/protocol/method_table.ts";
import { shortName } from "../../src/protocol/wire.ts";
import { describeRecordings, recording, recordingNames } from "../support/recordings.ts";

/** Methods whose `success: false` means "too late" or "in part", which their callers handle. */
const MAY_DECLINE = /^(abort|\w+(Decision|Acknowledged|Response)|mcp\.invokeResponse)$/;

function resultsOf(name) {
  const methods = new Map();
  return recording(name).flatMap(({ dir, frame = [] }) =>
    [frame].flat().flatMap((each) => {
      if (dir === "send" && each?.method) methods.set(each.id, shortName(String(each.method)));
      return dir === "recv" && "result" in each ? [[methods.get(each.id), each.result]] : [];
    })
  );
}

function inTable(method) {
  try {
    checkResult(method, "no result is a string");
    return false;
  } catch {
    return true;
  }
}

describeRecordings("the method table against the recordings", () => {
  test.each(recordingNames())("%s", (name) => {
    for (const [method, result] of resultsOf(name).filter(([method]) => inTable(method))) {
      const failed = (result.success === false || result.ok === false) && !MAY_DECLINE.test(method);
      if (!failed) expect(checkResult(method, result), method).toBe(result);
      else {
        expect(() => checkResult(method, result), method)
          .toThrow(expect.objectContaining({ kind: "backend", cause: result }));
      }
    }
  });

  test("what the table leaves out is pretended, superseded or for another client", () => {
    const recorded = new Set(recordingNames().flatMap(resultsOf).map(([method]) => method));
    expect([...recorded].filter((method) => !inTable(method)).sort()).toEqual([
      "automode.getLog",
      "browserCapabilities.set",
      "getAccountInfo",
      "getToolsRegistry",
      "login.begin",
      "login.cancel",
      "login.poll",
      "maxThinkingTokensSet",
      "mcp.reconnectServer",
      "mcp.setServers",
      "mcp.setVscodeTools",
      "mcp.toggleServer",
      "modelSet",
      "reloadPlugins",
      "reset",
      "runtimeInspect",
      "setContextCompact",
      "yolo.set",
      "yoloSet",
    ]);
  });
});
