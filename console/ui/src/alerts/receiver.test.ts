import { expect, test } from "vitest";
import { draftOf, type ReceiverEntry, receiverOf } from "./receiver";

const email = { server: "mail:465", user: "(kept)", password: "(kept)", from: "m@x", to: ["a@x", '"Lovelace, Ada" <b@x>'] };
const settings = { name: "ops", language: "zh", defaults: false, email } as const;
const entry: ReceiverEntry = { name: "ops", service: "email", defaults: false, settings };

test("a receiver that is not edited is sent back as it came", () => {
  expect(draftOf(entry).kept).toEqual(["password"]);
  expect(draftOf(entry).values).not.toHaveProperty("password");
  expect(receiverOf(draftOf(entry))).toEqual(settings);
});

test("a secret is kept until it is retyped or removed", () => {
  const draft = draftOf(entry);
  const password = (typed: string, kept = draft.kept) => receiverOf({ ...draft, kept, values: { password: typed } }).email?.password;
  expect([password(""), password(" new "), password("", [])]).toEqual(["(kept)", " new ", undefined]);
});

test("another service keeps no secret, and a heartbeat gets no alerts", () => {
  const draft = { ...draftOf(entry, "heartbeat"), defaults: true };
  expect(receiverOf(draft)).toEqual({ name: "ops", language: "zh", heartbeat: {} });
});
