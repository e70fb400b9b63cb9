import { once } from "node:events";
import { connect, createServer } from "node:net";

/** A TCP proxy on loopback, whose links can be made to fail. */
export async function startProxy(url) {
  const links = new Set();
  const proxy = {
    url: "",
    /** Where new links go. */
    target: url,
    /** While set, new links are cut at once. */
    down: false,
    /** Cuts to come, in order: each after so many more bytes have gone `"up"` or `"down"`. */
    plan: [],
    cut() {
      for (const link of links) link.cut();
    },
    /** The links that exist now lose everything, and neither end is told. */
    silence() {
      for (const link of links) link.silent = true;
    },
    close() {
      proxy.cut();
      server.close();
    },
  };

  const server = createServer((near) => {
    if (proxy.down) return near.destroy();
    const far = connect(Number(new URL(proxy.target).port), "127.0.0.1");
    const link = {
      silent: false,
      cut() {
        links.delete(link);
        for (const socket of [near, far]) socket.destroy();
      },
    };
    links.add(link);
    for (const [way, from, to] of [["up", near, far], ["down", far, near]]) {
      from.setNoDelay(true);
      from.on("error", () => {});
      from.on("close", () => link.silent || to.end());
      from.on("data", (bytes) => {
        if (link.silent) return;
        const [next] = proxy.plan;
        if (next?.way !== way || (next.bytes -= bytes.length) >= 0) return void to.write(bytes);
        proxy.plan.shift();
        link.silent = true;
        const last = bytes.subarray(0, bytes.length + next.bytes);
        if (last.length > 0) to.write(last, link.cut);
        else link.cut();
      });
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  proxy.url = `ws://127.0.0.1:${server.address().port}/`;
  return proxy;
}
