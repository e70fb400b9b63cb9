import { onTestFinished } from "vitest";
import { startProxy } from "../support/tcp_proxy.ts";

/** A TCP proxy on loopback, until the test ends, whose links can be made to fail. */
export async function proxyTo(url) {
  const proxy = await startProxy(url);
  onTestFinished(proxy.close);
  return proxy;
}
