import { stringify } from "lossless-json";
import { expect, test } from "vitest";
import { api, exactBody, loginEnded } from "./client";

const answering = (status: number, type: string, text: string) => ({
  fetch: async () => new Response(text, { status, headers: { "Content-Type": type } }),
});

test("a 64-bit id is written back as it came, and other numbers stay numbers", async () => {
  const data = '{"flowId":9223372036854775807,"count":0.5}';
  const rule = await exactBody<{ count: number }>(Promise.resolve({ data }));
  expect(stringify(rule)).toBe(data);
  expect(rule.count).toBe(0.5);
});

test("a proxy's error counts as no answer from Muster", async () => {
  await expect(api.GET("/nodes", answering(502, "text/html", "<html>"))).rejects.toMatchObject({ status: 0, message: "HTTP 502" });
});

test("a 401 ends the login, unless it comes from a session route", async () => {
  const refusal = answering(401, "application/problem+json", '{"detail":"log in"}');
  loginEnded.value = false;
  await expect(api.GET("/session", refusal)).rejects.toMatchObject({ status: 401, message: "log in" });
  expect(loginEnded.value).toBe(false);
  await expect(api.GET("/nodes", refusal)).rejects.toMatchObject({ status: 401 });
  expect(loginEnded.value).toBe(true);
});
