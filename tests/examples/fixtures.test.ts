import { expect, test } from "vitest";
import autoMode from "../../examples/fixtures/auto_mode.ts";
import autoresearch from "../../examples/fixtures/autoresearch.ts";
import { describeRecordings, recording, recordingNames } from "../support/recordings.ts";

/** The path and type of each value, such as `result.attempts.[].pinned: boolean`. */
function fieldsOf(value, path) {
  if (typeof value !== "object" || value === null) return [`${path}: ${typeof value}`];
  // The metrics' names are the user's.
  const isList = Array.isArray(value) || /\.(metrics|aggregates)$/.test(path);
  return Object.entries(value).flatMap(([key, each]) =>
    fieldsOf(each, `${path}.${isList ? "[]" : key}`)
  );
}

/** Every field that the CLI sends in a transcript, under the name of its method. */
function vocabularyOf(entries) {
  const asked = new Map();
  return entries.flatMap(({ dir, frame }) => {
    if (dir === "send") asked.set(frame?.id, frame?.method);
    if (dir !== "recv") return [];
    return frame.method
      ? fieldsOf(frame.params, frame.method)
      : fieldsOf(frame.result, `${asked.get(frame.id)} result`);
  });
}

describeRecordings("the examples' transcripts", () => {
  test.each(Object.entries({ autoMode, autoresearch }))(
    "%s has only fields that the real CLI has sent",
    (_, transcript) => {
      const real = new Set(recordingNames().map(recording).flatMap(vocabularyOf));
      const ours = vocabularyOf(transcript.split("\n").map((line) => JSON.parse(line)));
      expect(ours.length).toBeGreaterThan(30);
      expect(ours.filter((field) => !real.has(field))).toEqual([]);
    },
  );
});
