import { expect, test } from "vitest";
import { sharedEndings } from "./names";

test("the words that differ are kept whole, and unlike names are left alone", () => {
  const names = ["lr0.01_resnet_imagenet_s1", "lr0.11_resnet_imagenet_s1", "resnet_imagenet_s2"];
  const heads = [...sharedEndings(names)].map(([name, length]) => name.slice(0, -length));
  expect(heads).toEqual(["lr0.01", "lr0.11"]);
});

test("a suffix that all names have does not hide an ending that only some share", () => {
  const names = ["old_layers_swapped", "new_layers_swapped", "good"].map(
    (one) => `${one}.safetensors`,
  );
  const endings = sharedEndings(names);
  expect(names.map((name) => name.slice(0, -(endings.get(name) ?? 0)))).toEqual([
    "old",
    "new",
    "good",
  ]);
});
