import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { serveBridge } from "@isohand/sdk/bridge";
import { readJson } from "../../tools/entries.mjs";
import { launchChromium } from "./chromium.ts";
import { bin, freePort, start } from "./programs.ts";

/** Runs what `npm run console` runs, until the test ends, and gives the page's origin. */
export async function serveConsole(...flags: string[]) {
  const [command, ...args] = readJson("package.json").scripts.console.split(" ");
  const { line, stop } = await start(bin(command), [...args, ...flags]);
  onTestFinished(() => stop());
  return /http:\S+/.exec(line)[0];
}

/** Keeps one Chromium for a suite, and gives ways to open the console in it. */
export function useConsole() {
  let browser;
  beforeAll(async () => void (browser = await launchChromium()), 60_000);
  afterAll(() => browser?.close());

  /** An uncaught error in the page fails the test. */
  async function visit(origin, options = {}) {
    const page = await browser.newPage({ locale: "de-CH", ...options });
    const [urls, uncaught] = [[], []];
    page.on("request", (request) => urls.push(request.url()));
    page.on("websocket", (socket) => urls.push(socket.url()));
    page.on("pageerror", (error) => uncaught.push(error));
    onTestFinished(async () => {
      await page.close();
      expect(uncaught).toEqual([]);
    });
    await page.goto(origin);
    const click = (name) => page.getByRole("button", { name, exact: true }).click();
    return {
      page,
      urls,
      click,
      sees: (text) => page.getByText(text).first().waitFor(),
      texts: (selector) => page.locator(selector).allTextContents(),
      is: (state) => page.locator(`#state[data-state=${state}]`).waitFor(),
      logIn: (token) => page.getByLabel("Bridge token").fill(token).then(() => click("Connect")),
      ask: (prompt) => page.getByLabel("Prompt").fill(prompt).then(() => click("Send")),
    };
  }

  /** The console, not yet logged in, for a bridge to `transport`. `via` may give another URL. */
  async function visitBridge(transport, via = (url) => url) {
    const port = await freePort();
    const origins = [`http://127.0.0.1:${port}`];
    const bridge = await serveBridge({ transport, origins, limits: { drainMs: 1 } });
    onTestFinished(() => bridge.close());
    const origin = await serveConsole(`--port=${port}`, `--bridge=${await via(bridge.url)}`);
    return { ...await visit(origin), bridge };
  }
  return { visit, visitBridge };
}
