// The console's offline backend. It plays one script whatever it is asked, on files in memory.
import type { Transport } from "@isohand/sdk";
import { memory } from "@isohand/sdk/memory";
import { fakeCli, type ModelCall, type Reply } from "@isohand/sdk/testing";

export const DEMO_PROMPT = "Make formatPrice use my locale";

const path = "src/price.js";
const BEFORE = "export function formatPrice(cents) {\n" +
  '  return "$" + (cents / 100).toFixed(2);\n}\n';
const AFTER = "export function formatPrice(cents) {\n" +
  '  const options = { style: "currency", currency: "USD" };\n' +
  "  return (cents / 100).toLocaleString(navigator.language, options);\n}\n";

async function reply({ messages }: ModelCall): Promise<Reply> {
  await new Promise((resolve) => setTimeout(resolve, 300));
  const prompt = messages.findLastIndex(({ role }) => role === "user");
  const results = messages.slice(prompt).filter(({ role }) => role === "tool");
  const [, settings, written] = results.map(({ content }) => content);
  if (!settings) {
    return { tools: [{ name: "read_file", args: { path } }, { name: "browser_settings" }] };
  }
  if (!written) return { tools: [{ name: "write_file", args: { path, contents: AFTER } }] };
  if (!written.startsWith("Wrote")) return `You denied the edit, so ${path} is as it was.`;
  const { language } = JSON.parse(settings);
  return `formatPrice now follows the reader's locale, which in your browser is ${language}.`;
}

function* script(): Generator<typeof reply> {
  while (true) yield reply;
}

/** Gives each page a workspace of its own. */
export const demoTransport: Transport = {
  connect: (session, signal) =>
    memory(fakeCli(script(), { files: { [path]: BEFORE } })).connect(session, signal),
};
