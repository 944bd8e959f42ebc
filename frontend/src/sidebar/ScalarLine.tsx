import type { ScalarChoice, Scalars } from "../api/types";
import { isChosenIn } from "../catalog/scalars";
import { navigate } from "../state/location";
import { Badge } from "../ui/Badge";

/** Heads the values beside a run's saves, and chooses the scalar. */
export function ScalarLine({ run, scalars }: { run: string; scalars: Scalars }) {
  const { choices, saves, placement, problems } = scalars;
  const choose = ({ source, tag }: ScalarChoice) => navigate({ scalar: [source, tag] });
  return (
    <div class="scalar-line">
      {saves.length === 0 && (
        <Badge title={`No values: ${placement}. It can be placed by hand in History.`}>
          not placed
        </Badge>
      )}
      {problems.length > 0 && (
        <Badge tone="warning" title={problems.join("\n")}>
          !
        </Badge>
      )}
      <select
        aria-label={`Scalar of ${run}`}
        title={saves.length > 0 ? `Placed ${placement}` : undefined}
        value={choices.findIndex((choice) => isChosenIn(scalars, choice))}
        onKeyDown={(event) => event.stopPropagation()}
        onChange={(event) => choose(choices[Number(event.currentTarget.value)] as ScalarChoice)}
      >
        {choices.map(({ label }, position) => (
          <option key={position} value={position}>
            {label}
          </option>
        ))}
      </select>
    </div>
  );
}
