import { once } from "node:events";
import { connect, createServer } from "node:net";
import process from "node:process";
import { expect, onTestFinished, test } from "vitest";
import { memory } from "@isohand/sdk/memory";
import { fakeCli } from "@isohand/sdk/testing";
import { serveConsole, useConsole } from "../support/console.ts";
import { gate, shell, write } from "../support/helpers.ts";
import { describeChromium } from "../support/runtimes.ts";

const SLOW = { timeout: 60_000 };
const MARKUP = '<img src="x" onerror="document.title = 1"><b id="injected">bold</b>';

/** Sends each answer a word at a time, as a streaming backend does. */
const wordByWord = (transport) => ({
  async connect(session, signal) {
    const connection = await transport.connect(session, signal);
    const split = (message) =>
      message.params?.delta?.split(/(?= )/)
        .map((delta) => ({ ...message, params: { ...message.params, delta } })) ?? [message];
    const transform = (batch, out) => out.enqueue(batch.flatMap(split));
    const readable = connection.readable.pipeThrough(new TransformStream({ transform }));
    return { ...connection, readable };
  },
});

/** A way to a bridge that can be taken down and brought back. */
function flakyLink() {
  const sockets = [];
  let isUp = true;
  async function via(url) {
    const server = createServer((client) => {
      if (!isUp) return client.destroy();
      const bridge = connect(Number(new URL(url).port), "127.0.0.1");
      for (const socket of [client, bridge]) sockets.push(socket.on("error", () => {}));
      client.pipe(bridge).pipe(client);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => (down(), void server.close()));
    return `ws://127.0.0.1:${server.address().port}/`;
  }
  function down() {
    isUp = false;
    for (const socket of sockets) socket.destroy();
  }
  return { via, down, up: () => isUp = true };
}

test("the console's command names a bad flag", async () => {
  await expect(serveConsole("--bridge=example")).rejects.toThrow("--bridge needs a ws://");
});

describeChromium("the console", () => {
  const { visit, visitBridge } = useConsole();

  test("plays its demo: a tool in the page, a denial, an approval and a diff", SLOW, async () => {
    const viewport = { width: 820, height: 660 };
    const { page, click, ask, sees, texts } = await visit(await serveConsole("--port=0"), {
      viewport,
    });
    await click("Send");
    await click("Approve");
    await page.getByRole("button", { name: "Accept" }).waitFor();
    expect(await texts(".answer")).toEqual([expect.stringContaining("your browser is de-CH")]);
    expect(await texts(".tool.done b")).toEqual(["read_file", "browser_settings", "write_file"]);
    expect(await texts(".removed")).toEqual(['-  return "$" + (cents / 100).toFixed(2);']);
    expect(await texts(".added")).toHaveLength(2);
    if (process.env.ISOHAND_SCREENSHOT) {
      await page.screenshot({ path: process.env.ISOHAND_SCREENSHOT });
    }
    await click("Reject");
    await sees("Rejected");

    await ask("Again");
    await click("Deny");
    await sees("You denied the edit");
  });

  test("keeps the token out of URLs, and what an agent says as text", SLOW, async () => {
    const cli = fakeCli([
      shell(MARKUP, MARKUP),
      write(MARKUP, MARKUP),
      write("left-out.txt", "no"),
      { thought: MARKUP, text: MARKUP },
      { error: { status: 400, message: MARKUP } },
    ]);
    const { page, bridge, urls, logIn, ask, click, sees, texts } = await visitBridge(
      wordByWord(memory(cli)),
    );
    await logIn("not-the-token");
    await sees("does not accept this token. (unauthorized)");
    await logIn(bridge.token);
    await ask(MARKUP);
    for (let n = 0; n < 3; n++) await click("Approve");
    await page.getByLabel("Include left-out.txt").uncheck();
    expect(cli.files.size).toBe(0);
    await click("Accept");
    await sees("Written");
    expect([...cli.files]).toEqual([[MARKUP, MARKUP]]);
    await ask("Fail");
    await page.locator(".error", { hasText: MARKUP }).waitFor();

    for (const selector of [".user", ".thought", ".answer", ".subject", ".output", ".added"]) {
      expect((await texts(selector))[0], selector).toContain(MARKUP);
    }
    expect(await page.locator("img, #injected").count()).toBe(0);
    expect(urls).toContainEqual(expect.stringContaining("?route="));
    const kept = await page.evaluate("JSON.stringify([location, localStorage, sessionStorage])");
    const config = await (await fetch(new URL("config.json", page.url()))).text();
    expect([...urls, kept, config].join()).not.toContain(bridge.token);
  });

  test("stops a run, rides out a dropped link, and says when the bridge goes", SLOW, async () => {
    const [thinking, link] = [gate(), flakyLink()];
    let ran = 0;
    const count = shell("count", () => `${++ran}`);
    const cli = fakeCli([thinking.reply, count, count, "Counted.", write("a.txt", "a"), "Wrote."]);
    const { page, bridge, logIn, ask, click, sees, is, texts } = await visitBridge(
      memory(cli),
      link.via,
    );
    await logIn(bridge.token);
    await ask("Think");
    await thinking.reached;
    await click("Stop");
    await sees("Stopped.");

    await ask("Count");
    await sees("Allow run_command?");
    await click("Stop");
    await sees("Withdrawn");

    await ask("Count");
    await page.getByRole("button", { name: "Approve" }).waitFor();
    link.down();
    await is("reconnecting");
    await click("Approve");
    link.up();
    await is("open");
    await sees("Counted.");
    expect(ran).toBe(1);

    await ask("Write");
    await click("Approve");
    await page.getByRole("button", { name: "Accept" }).waitFor();
    await bridge.close();
    await is("closed");
    await sees("Lost");
    await sees("The bridge is shutting down.");
    expect(await texts("button:visible")).toEqual(["Connect", "Send"]);
  });
});
