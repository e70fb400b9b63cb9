import type { Env } from "./env.ts";

/** Replaces every secret in a text. */
export type Redact = (text: string) => string;

/**
 * Secrets are matched in pieces, so that one is still found in output that is cut into lines and
 * bounded. Shorter values, such as `1` or `false`, would blot out ordinary words.
 */
const PIECE = /[^\r\n]{6,512}/g;

/** The values of the variables whose names suggest a secret. */
export function secretsIn(env: Env): string[] {
  return Object.entries(env)
    .filter(([name]) => /KEY|TOKEN|SECRET|PASSW|CREDENTIAL/i.test(name))
    .map(([, value]) => value);
}

/** Makes a function that hides `secrets`, whether printed as they are or inside JSON. */
export function redactor(secrets: readonly string[]): Redact {
  const pieces = secrets
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)])
    .flatMap((spelling) => spelling.match(PIECE) ?? []);
  const longestFirst = [...new Set(pieces)].sort((a, b) => b.length - a.length);
  return (text) => longestFirst.reduce((rest, piece) => rest.replaceAll(piece, "[redacted]"), text);
}
