import { expect, test } from "vitest";
import { useConsole } from "../support/console.ts";
import { call, write } from "../support/helpers.ts";
import { describeChromium } from "../support/runtimes.ts";
import { world } from "./world.ts";

describeChromium("from Chromium, through a bridge, on the real CLI", () => {
  const { visitBridge } = useConsole();

  test("the model calls a tool in the page, and an approved edit reaches the disk", async () => {
    const { transport, read } = await world([
      call("mcp__isohand__browser_settings"),
      ({ messages }) => {
        const result = messages.findLast(({ role }) => role === "tool").content;
        return write("locale.txt", `${/language\W+([\w-]+)/.exec(result)?.[1]}\n`);
      },
      "Saved your locale.",
      write("denied.txt", "no"),
      "Left it alone.",
    ]);
    const { page, bridge, logIn, ask, click, sees, texts } = await visitBridge(transport);
    page.setDefaultTimeout(60_000);
    await logIn(bridge.token);
    await ask("Save my locale");
    await sees("Allow write_file?");
    await click("Approve");
    await page.getByRole("button", { name: "Accept" }).waitFor();
    expect(await texts(".answer")).toEqual(["Saved your locale."]);
    expect(await texts(".tool.done b")).toEqual(["browser_settings", "write_file"]);
    expect(await texts(".added")).toEqual(["+de-CH"]);
    expect(read("locale.txt")).toBeUndefined();
    await click("Accept");
    await sees("Written");
    expect(read("locale.txt")).toBe("de-CH\n");

    await ask("Write another");
    await click("Deny");
    await sees("Left it alone.");
    expect(read("denied.txt")).toBeUndefined();
  });
});
