import { expect, test } from "vitest";
import { hasWords, parseQuery } from "./query";

test("text is words, of which all must occur", () => {
  expect(parseQuery(" Dense  /kernel:0")).toEqual({ words: ["dense", "/kernel"] });
  expect(hasWords("Dense_1/kernel", ["dense", "/kernel"])).toBe(true);
  expect(hasWords("Dense_1/bias", ["dense", "/kernel"])).toBe(false);
});

test("slashes make a regular expression, or say what is wrong with it", () => {
  expect(parseQuery("/^a.b$/")).toEqual({ pattern: /^a.b$/i });
  expect(parseQuery("/(/")).toEqual({ error: expect.stringContaining("Unterminated group") });
});
