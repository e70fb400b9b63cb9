import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { describe } from "vitest";

const folder = process.env.ISOHAND_TRANSCRIPTS;

/** A suite that needs recordings of the real CLI, and says so when it is skipped. */
export function describeRecordings(name, body) {
  if (folder) return describe(name, body);
  console.warn(`Skipped "${name}": ISOHAND_TRANSCRIPTS does not name a folder of recordings.`);
  describe(name, (test) => test.skip("needs ISOHAND_TRANSCRIPTS", () => {}));
}

export const recordingNames = () =>
  readdirSync(folder).filter((file) => file.endsWith(".jsonl")).map((file) => file.slice(0, -6));

export const recordingText = (name) => readFileSync(join(folder, `${name}.jsonl`), "utf8");

/** A recording's entries, with the frames that came behind a bell read as such. */
export function recording(name) {
  return recordingText(name).trim().split("\n").map((line) => JSON.parse(line)).map((entry) =>
    entry.dir === "stdout" ? { dir: "recv", frame: JSON.parse(entry.text.slice(1)) } : entry
  );
}

export const notificationsOf = (name) =>
  recording(name).filter(({ dir, frame }) => dir === "recv" && frame.method).map((e) => e.frame);

/** The notifications of each turn that ended, from `turnStart` to `turnEnd`. */
export function turnsOf(name) {
  const turns = [];
  let turn;
  for (const frame of notificationsOf(name)) {
    if (frame.method === "autohand.turnStart") turn = [];
    turn?.push(frame);
    if (frame.method === "autohand.turnEnd") turns.push(turn.splice(0));
  }
  return turns;
}
