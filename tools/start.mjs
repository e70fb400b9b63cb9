// `npm start` is `isohand demo`, and `npm start -- "PROMPT"` is `isohand run "PROMPT"`.
import process from "node:process";

const COMMANDS = ["run", "demo", "bridge", "doctor", "install-cli", "--help", "-h", "--version"];

const args = process.argv.slice(2);
if (!COMMANDS.includes(args[0])) {
  process.argv.splice(2, 0, args.every((arg) => arg === "--json") ? "demo" : "run");
}
// npm runs scripts in the package's folder, and keeps the caller's in INIT_CWD.
process.chdir(process.env.INIT_CWD ?? ".");
await import("../dist/command.js");
