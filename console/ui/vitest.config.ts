import { defineConfig } from "vitest/config";

export default defineConfig({
  // One worker loads each module once, which is most of the time that these tests take.
  test: { include: ["src/**/*.test.ts"], setupFiles: "vitest.setup.ts", pool: "threads", isolate: false, maxWorkers: 1 },
});
