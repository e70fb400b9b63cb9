import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { Agent, SdkError } from "@isohand/sdk";
import { memory } from "@isohand/sdk/memory";
import { engineIn } from "../backend.ts";
import { answerOf } from "../script.ts";
import { anywhere, junk, replaceNode } from "./values.ts";

const script = { id: 1, steps: ["allow", "deny"], ending: "answer", words: 3 };

const lineDamage = fc.oneof(
  fc.tuple(anywhere, fc.option(junk, { nil: undefined }))
    .map(([at, value]) => (line) => [JSON.stringify(replaceNode(JSON.parse(line), at, value))]),
  fc.constantFrom(() => [], (line) => [line, line]),
  fc.oneof(fc.constant(-1), fc.nat(9), fc.constant(0.5))
    .map((kept) => (line) => [line, JSON.stringify({ type: "compaction", summary: "S", kept })]),
);
const byteDamage = fc.tuple(anywhere, fc.nat(300), fc.uint8Array({ maxLength: 4 }));

/** A real session, damaged, either goes on or is refused by name, and keeps its lines. */
export async function sessionFile(root: string) {
  const folder = join(root, "fuzz");
  mkdirSync(join(folder, "work"), { recursive: true });
  const converse = async (sessionId) => {
    const transport = memory(engineIn(folder));
    await using agent = await Agent.create({ transport, sessionId, onPermission: () => true });
    await agent.getMessages();
    return await agent.run(JSON.stringify(sessionId ? { ...script, steps: [] } : script));
  };
  const { sessionId } = await converse(undefined);
  const path = join(folder, "sessions", `${sessionId}.jsonl`);
  const lines = readFileSync(path, "latin1").trimEnd().split("\n");

  return fc.asyncProperty(
    fc.array(fc.option(lineDamage, { freq: 2 }), { maxLength: 3 }),
    anywhere,
    fc.option(byteDamage, { freq: 2 }),
    async (damages, first, splice) => {
      const damaged = lines.flatMap((line, at) =>
        damages[(first + at) % lines.length]?.(line) ?? line
      );
      let bytes = Buffer.from(damaged.join("\n") + "\n", "latin1");
      if (splice) {
        const [at, length, insert] = splice.with(0, splice[0] % bytes.length);
        bytes = Buffer.concat([bytes.subarray(0, at), insert, bytes.subarray(at + length)]);
      }
      writeFileSync(path, bytes);
      const outcome = await converse(sessionId).catch((error) => error);
      // Opening a session cuts off a torn last line, and nothing else.
      const whole = bytes.lastIndexOf("\n") + 1;
      assert.ok(readFileSync(path).subarray(0, whole).equals(bytes.subarray(0, whole)));
      if (!(outcome instanceof Error)) return assert.equal(outcome.text, answerOf(script));
      assert.ok(outcome instanceof SdkError, outcome);
      assert.match(outcome.message, /damaged|format version|no session|not found/i);
    },
  );
}
