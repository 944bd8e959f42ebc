import type { ComponentChildren } from "preact";
import type { Role, SeriesRef } from "../api/routes";
import type { Scalars } from "../api/types";
import { isChosenIn } from "../catalog/scalars";
import { navigate } from "../state/location";
import { ROLE_LABELS, ROLES } from "../table/RoleFilter";
import { type Choice, Segmented } from "../ui/Segmented";
import { Select } from "../ui/Select";
import type { Metric } from "./scale";

const METRICS: Choice<Metric>[] = [
  { value: "previous", label: "Change since previous" },
  { value: "first", label: "Since first" },
  { value: "norm", label: "Norm" },
  { value: "zeros", label: "Zeros" },
  { value: "run", label: "Against another run" },
];

export interface OtherSeries extends SeriesRef {
  label: string;
}

interface Props {
  /** The metrics that apply to this series. */
  metrics: Metric[];
  metric: Metric;
  role: Role;
  others: OtherSeries[];
  against: OtherSeries | undefined;
  scalars: Scalars | null;
  children: ComponentChildren;
}

export function MapControls({ metrics, metric, role, others, against, scalars, children }: Props) {
  return (
    <div class="toolbar">
      <Segmented
        label="Measure"
        choices={METRICS.filter(({ value }) => metrics.includes(value))}
        value={metric}
        onChange={(to) => navigate({ metric: to })}
      />
      {metric === "run" && (
        <Select
          label="run"
          options={others}
          describe={({ label }) => label}
          isChosen={(other) => other === against}
          onChange={({ run, series }) => navigate({ against: [run, series] })}
        />
      )}
      <Select
        label="of"
        options={ROLES}
        describe={(option) => ROLE_LABELS[option]}
        isChosen={(option) => option === role}
        onChange={(option) => navigate({ role: option })}
      />
      {scalars?.chosen && (
        <Select
          label="beside"
          options={scalars.choices}
          describe={({ label }) => label}
          isChosen={(choice) => isChosenIn(scalars, choice)}
          onChange={({ source, tag }) => navigate({ scalar: [source, tag] })}
        />
      )}
      {children}
    </div>
  );
}
