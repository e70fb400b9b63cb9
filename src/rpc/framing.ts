import { LimitError } from "../errors.ts";
import { isRecord } from "../internal/json.ts";

/** The default cap on one message: 64 MiB. */
export const MAX_MESSAGE_BYTES = 64 * 1024 * 1024;

/** Deeper values parse, but overflow the stack of whatever walks them next. */
const MAX_DEPTH = 500;
const NEWLINE = 0x0a;
const OPEN_BRACE = 0x7b;
const SMALL_BUFFER_BYTES = 64 * 1024;
/** Each try parses the rest of the line, so a bound on tries keeps the search linear. */
const MAX_FRAME_TRIES = 8;
const MIN_LINES_TOGETHER = 8;

export interface DecoderOptions {
  readonly maxMessageBytes?: number | undefined;
  /** Gets text that is not a message: a banner, a bell, a torn last line. */
  readonly onNoise?: ((text: string) => void) | undefined;
}

/** One message as a line of NDJSON. */
export function encodeLine(message: unknown): string {
  return JSON.stringify(message) + "\n";
}

/**
 * Turns bytes into messages, in linear time and bounded memory. Lines end at `\n` alone: U+2028
 * and U+2029 are legal inside a JSON string.
 */
export class NdjsonDecoder {
  readonly #text = new TextDecoder("utf-8", { ignoreBOM: true });
  readonly #maxBytes: number;
  readonly #onNoise: DecoderOptions["onNoise"];
  /** The line still in progress, kept as bytes so that no character is ever cut. */
  #held = new Uint8Array(0);
  #heldBytes = 0;

  constructor(options: DecoderOptions = {}) {
    this.#maxBytes = options.maxMessageBytes ?? MAX_MESSAGE_BYTES;
    this.#onNoise = options.onNoise;
  }

  /**
   * Adds the messages that `chunk` completes to `into`. Throws a `LimitError` at the first one that
   * is too long or too deep, with those before it already added.
   */
  push(chunk: Uint8Array, into: unknown[]): void {
    // In pieces no longer than the cap, only a line that began earlier can be too long.
    for (let at = 0; at < chunk.length; at += this.#maxBytes) {
      this.#pushPiece(chunk.subarray(at, at + this.#maxBytes), into);
    }
  }

  /** Adds a last message that had no line end. */
  end(into: unknown[]): void {
    this.#readLine(this.#takeHeld(), into);
  }

  #pushPiece(piece: Uint8Array, into: unknown[]): void {
    const first = piece.indexOf(NEWLINE);
    if (first === -1) return this.#hold(piece);

    let start = 0;
    if (this.#heldBytes > 0) {
      this.#hold(piece.subarray(0, first));
      this.#readLine(this.#takeHeld(), into);
      start = first + 1;
    }
    const last = piece.lastIndexOf(NEWLINE);
    if (last > start) {
      const lines = this.#text.decode(piece.subarray(start, last)).split("\n");
      const messages = parseTogether(lines);
      if (messages) { for (const message of messages) into.push(message); }
      else for (const line of lines) this.#readLine(line, into);
    }
    this.#hold(piece.subarray(last + 1));
  }

  #hold(bytes: Uint8Array): void {
    const total = this.#heldBytes + bytes.length;
    if (total > this.#maxBytes) {
      throw new LimitError("A message", "maxMessageBytes", this.#maxBytes);
    }
    if (total > this.#held.length) {
      const grown = new Uint8Array(Math.min(total * 2, this.#maxBytes));
      grown.set(this.#held.subarray(0, this.#heldBytes));
      this.#held = grown;
    }
    this.#held.set(bytes, this.#heldBytes);
    this.#heldBytes = total;
  }

  #takeHeld(): string {
    const line = this.#text.decode(this.#held.subarray(0, this.#heldBytes));
    if (this.#held.length > SMALL_BUFFER_BYTES) this.#held = new Uint8Array(0);
    this.#heldBytes = 0;
    return line;
  }

  #readLine(line: string, into: unknown[]): void {
    const message = (line.charCodeAt(0) === OPEN_BRACE && parse(line)) || this.#salvage(line);
    if (!message) return;
    if (line.length > MAX_DEPTH * 2 && isDeeperThan(message, MAX_DEPTH)) {
      throw new LimitError("The nesting of a message", "maxDepth", MAX_DEPTH);
    }
    into.push(message);
  }

  /** Finds a message behind whatever was printed before it on the same line. */
  #salvage(line: string): object | undefined {
    const frameStart = /(?:\[ ?)?\{ ?"(?:jsonrpc|id|method|params|result|error)"/g;
    for (let tries = 0; tries < MAX_FRAME_TRIES; tries++) {
      const at = frameStart.exec(line)?.index;
      if (at === undefined) break;
      const message = parse(line.slice(at));
      if (isFrame(message)) {
        this.#noise(line.slice(0, at));
        return message;
      }
      frameStart.lastIndex = at + 1;
    }
    this.#noise(line);
    return undefined;
  }

  #noise(text: string): void {
    const trimmed = text.trim();
    if (trimmed) this.#onNoise?.(trimmed);
  }
}

function parse(text: string): object | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/**
 * Many short lines parse faster as one array. Gives nothing unless each was one object; the line
 * ends stay in, so that no string can run from one line into the next.
 */
function parseTogether(lines: readonly string[]): unknown[] | undefined {
  const isPlain = (line: string): boolean =>
    line.charCodeAt(0) === OPEN_BRACE && line.length <= MAX_DEPTH * 2;
  if (lines.length < MIN_LINES_TOGETHER || !lines.every(isPlain)) return undefined;
  const messages = parse(`[${lines.join(",\n")}]`) as unknown[] | undefined;
  return messages?.length === lines.length ? messages : undefined;
}

/** Tells a message from the JSON at the end of a log line, or inside a torn message. */
function isFrame(value: unknown): boolean {
  const first = Array.isArray(value) ? value[0] : value;
  return isRecord(first) && first.jsonrpc === "2.0";
}

function isDeeperThan(value: unknown, depth: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return depth === 0 || Object.values(value).some((child) => isDeeperThan(child, depth - 1));
}
