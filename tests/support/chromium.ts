import { once } from "node:events";
import { createServer } from "node:http";
import { bundle, describeWith, findProgram } from "./programs.ts";

const executablePath = findProgram("chromium", "chromium-browser");

/** A `describe` for suites that need Chromium. */
export const describeChromium = describeWith("Chromium", executablePath);

/** Starts Chromium, headless, with no name resolving but `localhost`. */
export async function launchChromium() {
  const { chromium } = await import("playwright-core");
  return chromium.launch({
    executablePath,
    args: [
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      "--no-first-run",
      "--disable-quic",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    ],
  });
}

/** An empty page in Chromium, for when its `origin` has to be known before a fixture runs. */
export async function openPage() {
  const scripts = new Map<string, string>();
  const server = createServer(({ url }, response) => {
    response.setHeader("content-type", scripts.has(url) ? "text/javascript" : "text/html");
    response.end(scripts.get(url) ?? "<!doctype html>");
  }).unref();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${server.address().port}`;
  const browser = await launchChromium();
  const page = await browser.newPage();
  const uncaught: Error[] = [];
  page.on("pageerror", (error) => uncaught.push(error));
  await page.goto(origin);

  return {
    origin,
    /** As `inChromium`. An uncaught error or an unhandled rejection in the page fails it. */
    async run(fixture: URL, input: unknown = null) {
      const path = `/${scripts.size}.js`;
      scripts.set(path, await bundle(fixture));
      // As text, since vitest rewrites `import()` in a function.
      const json = await page.evaluate(`import("${path}")
        .then((fixture) => fixture.default(${JSON.stringify(input)}))
        .then((result) => JSON.stringify(result ?? null))`);
      if (uncaught.length > 0) throw uncaught.splice(0)[0];
      return JSON.parse(json);
    },
    async close() {
      await browser.close();
      server.close();
    },
  };
}

/** Calls a fixture's default export with `input` in a page, and gives its JSON result. */
export async function inChromium(fixture: URL, input: unknown = null) {
  const page = await openPage();
  try {
    return await page.run(fixture, input);
  } finally {
    await page.close();
  }
}
