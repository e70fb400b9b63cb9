import { cpSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, extname, join, resolve } from "node:path";
import { ConfigError, messageOf, StartupError } from "../../src/errors.ts";
import { isRecord } from "../../src/internal/json.ts";
import type { Skill } from "../../src/session_options.ts";
import { inspect } from "./platform.ts";
import { readText } from "./user_config.ts";

/** The only names that the CLI recognises after a `$`. */
const NAME = /^(?=.{1,64}$)[a-z0-9]+(-[a-z0-9]+)*$/;
const FRONT_MATTER = /^---[ \t]*\n([^]*?)\n?^---[ \t]*$\n?/m;
const SKILL_FILE = "SKILL.md";
/** The folders that the Agent Skills format gives a skill. */
const RESOURCES = ["scripts", "references", "assets"];
const MAX_DESCRIPTION_LENGTH = 1024;

/** A skill that the CLI is to have, and the file that it must have it from, if that matters. */
export interface WantedSkill {
  readonly name: string;
  readonly path?: string;
}

export interface SkillPlan {
  readonly wanted: readonly WantedSkill[];
  /** Skills that are not to be installed, as text for the system prompt. */
  readonly instructions: readonly string[];
}

interface SkillFile {
  readonly name: string;
  readonly source: string;
  readonly body: string;
  /** The whole file as the CLI needs it. */
  readonly text: string;
}

/** Reads every skill first, so that a bad one stops the start before any has been installed. */
export async function planSkills(
  skills: readonly Skill[],
  { cwd, home, copy }: { cwd: string; home: string; copy: boolean },
): Promise<SkillPlan> {
  const named = skills.filter(isName).map((name) => ({ name: checkName(name) }));
  const files = await Promise.all(
    skills.filter((skill) => !isName(skill)).map((skill) => readSkill(skill, cwd)),
  );
  if (!copy) return { wanted: named, instructions: files.map(asInstructions) };
  const installed = files.map((file) => ({ name: file.name, path: install(file, home) }));
  return { wanted: [...named, ...installed], instructions: [] };
}

function isName(skill: Skill): skill is string & { length: number } {
  return typeof skill === "string" && !/[\\/]|\.md$/i.test(skill);
}

function checkName(name: string, source?: string): string {
  if (NAME.test(name)) return name;
  throw new ConfigError(
    `"${name}"${source ? `, from ${source},` : ""} cannot be a skill's name. Use up to 64 ` +
      "lower-case letters, digits and hyphens.",
  );
}

async function readSkill(skill: Skill, cwd: string): Promise<SkillFile> {
  const given = resolve(cwd, typeof skill === "string" ? skill : skill.path);
  const found = inspect(given);
  const source = typeof found === "object" && found.isDirectory() ? join(given, SKILL_FILE) : given;
  const original = readText(source)?.text;
  if (original === undefined) throw new ConfigError(`There is no skill at ${source}.`);

  const yaml = await import("yaml");
  const text = unixLines(original).trimStart();
  const match = text.startsWith("---") ? FRONT_MATTER.exec(text) : null;
  const body = text.slice(match?.[0].length ?? 0);
  let front: unknown;
  try {
    front = yaml.parse(match?.[1] ?? "", { logLevel: "error" }) ?? {};
  } catch (cause) {
    throw new ConfigError(`The front matter of ${source} is not YAML: ${messageOf(cause)}`, {
      cause,
    });
  }
  if (!isRecord(front) || !body.trim()) throw new ConfigError(`${source} has no instructions.`);

  const fallback = basename(source) === SKILL_FILE
    ? basename(dirname(source))
    : basename(source, extname(source));
  const name = checkName(
    typeof skill === "string" ? `${front.name ?? fallback}` : skill.name,
    source,
  );
  const description = `${front.description || name}`.slice(0, MAX_DESCRIPTION_LENGTH);
  const isReady = front.name === name && front.description === description;
  const rewritten = `---\n${yaml.stringify({ ...front, name, description })}---\n${body}`;
  return { name, source, body, text: isReady ? text : rewritten };
}

function asInstructions({ name, source, body }: SkillFile): string {
  return `# Skill: ${name}\n\nIts files are in ${dirname(source)}.\n\n${body.trim()}`;
}

/** Copies a skill into the CLI's home, unless it is there. Never replaces anything. */
function install(skill: SkillFile, home: string): string {
  const folder = join(home, "skills", skill.name);
  const path = join(folder, SKILL_FILE);
  if (inspect(folder) === "missing") copyInto(folder, skill, home);
  const present = readText(path)?.text;
  if (path === skill.source || unixLines(present ?? "").trim() === skill.text.trim()) return path;
  throw new ConfigError(
    `A different skill named "${skill.name}" is already in ${folder}, and has been left as it is. ` +
      "Give yours another name with { name, path }, or pass copySkillFiles: false.",
  );
}

/** By a rename, so that another agent starting at the same time sees all of it or none. */
function copyInto(folder: string, { source, text }: SkillFile, home: string): void {
  let draft: string | undefined;
  try {
    mkdirSync(dirname(folder), { recursive: true });
    draft = mkdtempSync(join(home, "skill-"));
    writeFileSync(join(draft, SKILL_FILE), text);
    for (const name of basename(source) === SKILL_FILE ? RESOURCES : []) {
      const from = join(dirname(source), name);
      if (inspect(from) !== "missing") cpSync(from, join(draft, name), { recursive: true });
    }
    renameSync(draft, folder);
  } catch (cause) {
    if (draft) rmSync(draft, { recursive: true, force: true });
    if (inspect(folder) !== "missing") return;
    throw new StartupError(`Could not install the skill in ${folder}: ${messageOf(cause)}`, {
      cause,
    });
  }
}

function unixLines(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}
