import { expect, test } from "vitest";
import { assemble } from "./parts";

test("parts are joined in order, and each is fetched once", async () => {
  const texts: Record<string, string> = {
    a: "[[1],[2]]",
    b: '[{"$parts":["c","d"]}]',
    c: '{"x":1}',
    d: '{"y":2}',
    e: "[3]",
  };
  const fetched: string[] = [];
  const fetchPart = async (digest: string) => {
    fetched.push(digest);
    return texts[digest] ?? "";
  };
  expect(await assemble('{"rows":{"$parts":["a","b"]}}', fetchPart)).toEqual({
    rows: [[1], [2], { x: 1, y: 2 }],
  });
  expect(await assemble('{"$parts":["a","e"]}', fetchPart)).toEqual([[1], [2], 3]);
  expect(fetched).toEqual(["a", "b", "c", "d", "e"]);
});
