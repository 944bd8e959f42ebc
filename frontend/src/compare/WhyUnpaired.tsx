import type { PairRow } from "../api/types";
import { formatIndex } from "../lib/format";
import { navigate, useSettings } from "../state/location";
import type { Change } from "../state/settings";
import { Button } from "../ui/Button";
import { Name } from "../ui/Name";
import { Segmented } from "../ui/Segmented";

interface Props {
  row: PairRow;
  /** The side whose values are shown in place of a difference. */
  side: "a" | "b";
  identity: Change;
}

/** Says why a row has no difference to show, and offers the ways to get one. */
export function WhyUnpaired({ row, side, identity }: Props) {
  const { a, b, status, note, hint, nearest } = row;
  const { pairs } = useSettings("pairs");
  if (a && b) {
    const [inA, inB] = [(row.view_a ?? a).shape, (row.view_b ?? b).shape];
    const canOverlap = status === "shape" && inA.length === inB.length;
    return (
      <div class="banner toolbar">
        {status === "shape"
          ? `The shapes differ: ${formatIndex(inA)} in A, ${formatIndex(inB)} in B${hint ? `; ${hint}` : ""}.`
          : (note ?? "These two cannot be compared.")}
        <Segmented
          label="Side"
          choices={{ a: "A", b: "B" }}
          value={side}
          onChange={(to) => navigate({ ...identity, side: to })}
        />
        {canOverlap && (
          <Button onClick={() => navigate({ ...identity, overlap: true, side: "all" })}>
            Compare the overlap
          </Button>
        )}
      </div>
    );
  }
  const own = `${(a ?? b)?.name}${(row.view_a ?? row.view_b)?.text ?? ""}`;
  const pairWith = (other: string) => {
    const [inA, inB] = a ? [own, other] : [other, own];
    const unaffected = pairs.filter(([first, second]) => first !== inA && second !== inB);
    navigate({ pairs: [...unaffected, [inA, inB]], variable: inA, named_in: "a" });
  };
  return (
    <div class="banner toolbar">
      {note ? `It is ${note}.` : `Only in ${a ? "A" : "B"}.`}{" "}
      {nearest.length > 0
        ? `Pair it with one of the nearest names in ${a ? "B" : "A"}:`
        : "No name on the other side is near it."}
      {nearest.map((name) => (
        <Button key={name} name={`Pair with ${name}`} onClick={() => pairWith(name)}>
          <Name text={name} />
        </Button>
      ))}
    </div>
  );
}
