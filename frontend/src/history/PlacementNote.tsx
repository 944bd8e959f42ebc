import { useState } from "preact/hooks";
import type { Scalars } from "../api/types";
import { isChosenIn } from "../catalog/scalars";
import { navigate, useSettings } from "../state/location";
import { Button } from "../ui/Button";
import { Entry } from "../ui/Entry";
import { Select } from "../ui/Select";

/** Chooses the scalar, says how it was put on the saves' axis, and takes the user's correction. */
export function PlacementNote({ run, scalars }: { run: string; scalars: Scalars }) {
  const { placement } = useSettings("placement");
  const [isOpen, setOpen] = useState(false);
  const tag = scalars.chosen?.tag ?? "";
  const own = placement.find(([of, ofTag]) => of === run && ofTag === tag);
  const correct = (formula: string) => {
    const others = placement.filter((other) => other !== own);
    navigate({ placement: formula ? [...others, [run, tag, formula]] : others });
  };
  const isPlaced = scalars.saves.length > 0;
  return (
    <div class="toolbar placement">
      <Select
        label="beside"
        options={scalars.choices}
        describe={({ label }) => label}
        isChosen={(choice) => isChosenIn(scalars, choice)}
        onChange={({ source, tag }) => navigate({ scalar: [source, tag] })}
      />
      <span class={isPlaced ? "muted" : "doubt"}>
        {isPlaced ? "It is placed" : "It is not shown:"} {scalars.placement}.
      </span>
      {scalars.rivals.map((formula) => (
        <Button key={formula} look="chip" onClick={() => correct(formula)}>
          {formula}
        </Button>
      ))}
      {isOpen || own || !isPlaced ? (
        <span class="labelled">
          Its step at a save:
          <Entry
            label="Its step at a save"
            placeholder="such as 50*epoch-1"
            hint="From the save's step, epoch or number: step-1, 50*epoch, step/4. Empty to infer it."
            value={own?.[2] ?? ""}
            onCommit={correct}
          />
        </span>
      ) : (
        <Button look="link" onClick={() => setOpen(true)}>
          Correct it
        </Button>
      )}
      {scalars.problems.map((problem) => (
        <span key={problem} class="doubt">
          {problem}.
        </span>
      ))}
    </div>
  );
}
