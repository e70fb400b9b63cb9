import { bareClient, startFixture } from "./bare.mjs";
import { Client } from "@isohand/sdk";
import { stdio } from "@isohand/sdk/stdio";
import { buildFixture, median, time } from "./support.mjs";
const f = buildFixture();
if (globalThis.Deno) {
  for (
    const o of [{}, { stderr: "piped" }, { cwd: f.cwd }, {
      clearEnv: true,
      env: Deno.env.toObject(),
    }, { detached: true }]
  ) {
    const t = [];
    for (let i = 0; i < 30; i++) {
      let c;
      t.push(
        await time(() =>
          c = new Deno.Command(f.cliPath, { stdin: "piped", stdout: "piped", ...o }).spawn()
        ),
      );
      await c.stdin.close();
      await c.output();
    }
    console.log(Object.keys(o), median(t).toFixed(2));
  }
} else {
  const cp = (await import("node:child_process")).default;
  const P = cp.ChildProcess.prototype, sp = P.spawn;
  let a, b;
  P.spawn = function (o) {
    a = performance.now();
    const r = sp.call(this, o);
    b = performance.now();
    return r;
  };
  const R = { sdk: [], bare: [] };
  for (let i = 0; i < 55; i++) {
    let t = performance.now();
    const c = new Client({ transport: stdio(f) });
    await c.start();
    let s = performance.now();
    await c.getState();
    R.sdk.push([a - t, b - a, s - b, performance.now() - s]);
    await c.close();
    t = performance.now();
    const d = bareClient((o) => startFixture(f, o));
    await d.ready;
    s = performance.now();
    await d.getState();
    R.bare.push([a - t, b - a, s - b, performance.now() - s]);
    await d.close();
  }
  for (const k in R) {
    console.log(
      k,
      [0, 1, 2, 3].map((i) => median(R[k].map((r) => r[i])).toFixed(2)).join(" "),
    );
  }
}
