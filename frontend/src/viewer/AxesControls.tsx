import type { Layout } from "../api/types";
import { formatInteger } from "../lib/format";
import { navigate } from "../state/location";
import { WHOLE_PLANE } from "../state/moves";
import type { Change } from "../state/settings";
import { Segmented } from "../ui/Segmented";
import { Select } from "../ui/Select";
import { Slider } from "../ui/Slider";
import {
  freeAxes,
  indexAt,
  matrixAxes,
  type Plane,
  type PlaneAxes,
  positionOf,
  sliderAxes,
  tileAxes,
} from "./plane";

interface Props {
  name: string;
  layout: Layout;
  plane: Plane;
  identity: Change;
}

/** For three or more axes: chooses the two that are drawn, with a slider for each other axis. */
export function AxesControls({ name, layout, plane, identity }: Props) {
  const free = freeAxes(layout);
  if (free.length < 3) return null;
  const tiles = tileAxes(layout, name);
  const isTiled = plane.rows.length > 1;
  const show = ({ rows, columns }: PlaneAxes) =>
    navigate({ ...identity, ...WHOLE_PLANE, down: rows, across: columns });
  const picker = (label: string, own: "rows" | "columns", other: "rows" | "columns") => (
    <Select
      label={label}
      options={free}
      describe={(axis) => `axis ${axis} (${formatInteger(layout.axes[axis]?.count ?? 0)})`}
      isChosen={(axis) => plane[own].includes(axis)}
      onChange={(axis) =>
        show({
          ...plane,
          [own]: [axis],
          [other]: plane[other].includes(axis) ? plane[own] : plane[other],
        })
      }
    />
  );
  const at = plane.ranges.map(({ start }) => start);
  return (
    <div class="toolbar">
      {tiles && (
        <Segmented
          label="Arrangement"
          choices={{ tiles: "Tiles", slices: "Slices" }}
          value={isTiled ? "tiles" : "slices"}
          onChange={(choice) => show(choice === "tiles" ? tiles : matrixAxes(layout))}
        />
      )}
      {isTiled ? (
        <span class="muted">
          axis {plane.rows[0]} down, axis {plane.columns[0]} across; each tile is axes{" "}
          {plane.rows[1]} × {plane.columns[1]}
        </span>
      ) : (
        <>
          {picker("down", "rows", "columns")}
          {picker("across", "columns", "rows")}
        </>
      )}
      {layout.axes.map((range, axis) => {
        const index = at[axis] ?? 0;
        return (
          sliderAxes(layout, plane).includes(axis) && (
            <Slider
              key={axis}
              label={`axis ${axis}`}
              count={range.count}
              position={positionOf(range, index) ?? 0}
              valueText={String(index)}
              changeAt={(position) => ({
                ...identity,
                at: at.with(axis, indexAt(range, position)),
              })}
            />
          )
        );
      })}
    </div>
  );
}
