import { execFileSync } from "node:child_process";
import { defineConfig } from "@playwright/test";

const DEMO = "127.0.0.1:18099";

// The Go tests in internal/test/e2e start what a spec needs, and name it in MUSTER_URL.
// Screenshots and benchmarks have none, and get the demo.
const given = process.env.MUSTER_URL;

export default defineConfig({
  testDir: "e2e",
  workers: 1,
  timeout: 240_000,
  expect: { timeout: 40_000 },
  forbidOnly: true,
  reporter: "list",
  use: {
    baseURL: given ?? `http://${DEMO}/`,
    viewport: { width: 1440, height: 900 },
    locale: "en-US",
    timezoneId: "UTC",
    actionTimeout: 40_000,
    screenshot: "only-on-failure",
    launchOptions: {
      executablePath: execFileSync("sh", ["-c", "command -v chromium-headless-shell"], { encoding: "utf8" }).trim(),
      // With the last, the browser's own services reach nothing but loopback.
      args: ["--disable-gpu", "--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    },
  },
  webServer: given
    ? undefined
    : {
        command: `go run ../../cmd/muster demo --listen ${DEMO}`,
        url: `http://${DEMO}/readyz`,
        timeout: 300_000,
        gracefulShutdown: { signal: "SIGINT", timeout: 10_000 },
      },
});
