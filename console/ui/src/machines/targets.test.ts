import { expect, test } from "vitest";
import { addressOf, flowKind, inTrouble, type Target } from "./targets";

const target = (fields: Partial<Target>) => ({ port: 8719, state: "ok", announcing: true, ...fields }) as Target;

test("an IPv6 address gets brackets", () => {
  expect(["10.0.0.5", "fd00::5"].map((ip) => addressOf(target({ ip })))).toEqual(["10.0.0.5:8719", "[fd00::5]:8719"]);
});

test("one gateway machine makes the app a gateway", () => {
  const kinds = [0, 1, 2, 11, 12].map((appType) => flowKind([target({ appType: 0 }), target({ appType })]));
  expect(kinds).toEqual(["flow", "gateway-flow", "flow", "gateway-flow", "gateway-flow"]);
});

test("a machine is in trouble if it is failing, silent or catching up, or has a warning", () => {
  const troubles = [
    { state: "failing" },
    { announcing: false },
    { state: "catching_up" },
    { warnings: [{ code: "skew", message: "", fix: "" }] },
  ];
  expect([{}, { state: "starting" }, ...troubles].map((fields) => inTrouble(target(fields)))).toEqual([
    false,
    false,
    true,
    true,
    true,
    true,
  ]);
});
