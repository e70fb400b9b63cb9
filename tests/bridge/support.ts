import { onTestFinished } from "vitest";
import { serveBridge } from "@isohand/sdk/bridge";
import { webSocket } from "@isohand/sdk/websocket";

/** A bridge on loopback until the test ends, its log, and a transport to it. */
export async function bridged(options) {
  const log = [];
  const bridge = await serveBridge({
    log: (entry) => log.push(entry),
    ...options,
    limits: { drainMs: 1, ...options.limits },
  });
  onTestFinished(() => bridge.close());
  const connect = (more = {}) => webSocket(bridge.url, { token: bridge.token, ...more });
  return { bridge, log, connect };
}
