// What makes the real CLI talk to the server at `url` and to no other.
import { join } from "node:path";

export const offlineConfig = (url) => ({
  provider: "openai",
  openai: { apiKey: "key-from-the-config", model: "gpt-4o-mini", baseUrl: url },
  auth: { token: "placeholder", expiresAt: "2999-01-01T00:00:00Z" },
  agent: { autoMemory: false, sessionRetryDelay: 1 },
  sync: { enabled: false },
  // Session sync heeds neither `enabled` nor AUTOHAND_API_URL.
  telemetry: { enabled: false, enableSessionSync: false, apiBaseUrl: url },
  autoReport: { enabled: false },
});

export const offlineEnv = (url, home) => ({
  HOME: home,
  AUTOHAND_HOME: join(home, ".autohand"),
  AUTOHAND_CONFIG: undefined,
  AUTOHAND_API_URL: url,
  AUTOHAND_AUTH_URL: url,
  AUTOHAND_AUTH_API_URL: url,
  AUTOHAND_MODELS_URL: url,
  AUTOHAND_OFFLINE: "1",
  AUTOHAND_SKIP_PING: "1",
  AUTOHAND_SKIP_UPDATE_CHECK: "1",
  AUTOHAND_DISABLE_AUTO_REPORT: "1",
  // Whatever these settings miss comes to the same server, which does not pass it on.
  HTTPS_PROXY: url,
  https_proxy: url,
  NO_PROXY: "127.0.0.1,localhost",
  no_proxy: "127.0.0.1,localhost",
});
