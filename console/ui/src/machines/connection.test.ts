import { expect, test } from "vitest";
import { connectionLines } from "./connection";

const flags = (page: string, app: string, heartbeatPath?: string) =>
  connectionLines(new URL(page), app, { loopback: false, hasToken: true, heartbeatPath }).flags;

test("a node that others can reach lets the service pick its own address", () => {
  expect(flags("https://muster.example/ops/", "shop")).toBe(
    "-Dproject.name=shop -Dcsp.sentinel.dashboard.server=https://muster.example:443",
  );
});

test("nothing in the line is run by a shell", () => {
  expect(flags("http://muster/", "a;b", "/registry/machine/x$y&z")).toBe(
    "-Dproject.name=my-service -Dcsp.sentinel.dashboard.server=muster:80 -Dcsp.sentinel.heartbeat.api.path='/registry/machine/x$y&z'",
  );
});
