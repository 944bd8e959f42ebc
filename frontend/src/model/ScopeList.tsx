import { max } from "d3-array";
import type { ScopeLine } from "../api/types";
import { finite } from "../lib/numbers";
import { Link } from "../state/Link";
import type { Change } from "../state/settings";
import { Badge } from "../ui/Badge";
import { Name } from "../ui/Name";
import { faultsOf, formatFigure, magnitude, type Unit } from "./cells";

interface Props {
  title: string;
  lines: ScopeLine[];
  unit: Unit;
  /** The length that the grids' highest cell would have, so that the bars are in proportion. */
  gridHigh: number;
  /** Where a line leads. */
  to(line: ScopeLine): Change;
}

/** What lies outside the repeated layers, or all of a model that has none. */
export function ScopeList({ title, lines, unit, gridHigh, to }: Props) {
  const lengthOf = ({ cell }: ScopeLine) => {
    const value = finite(cell.value);
    return value === null ? 0 : magnitude(value, unit);
  };
  const longest = Math.max(max(lines, lengthOf) ?? 0, gridHigh) || 1;
  return (
    <section>
      <h3>{title}</h3>
      <ul class="scope-list" aria-label={title}>
        {lines.map((line) => (
          <li key={line.scope}>
            <Link to={to(line)}>
              <Name text={line.scope} />
            </Link>
            <span class="scope-bar">
              {lengthOf(line) > 0 && (
                <span style={{ width: `${(lengthOf(line) / longest) * 100}%` }} />
              )}
            </span>
            <span class="scope-figure">
              {faultsOf(line.cell).map(({ counted, tone }) => (
                <Badge key={counted} tone={tone}>
                  {counted}
                </Badge>
              ))}
              {line.cell.value !== null && formatFigure(line.cell.value, unit)}
            </span>
          </li>
        ))}
      </ul>
    </section>
  );
}
