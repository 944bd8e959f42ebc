import { keepPreviousData, useQuery } from "@tanstack/preact-query";
import { max } from "d3-array";
import type { VariableRef } from "../api/routes";
import type { CheckpointRef, ListedVariable } from "../api/types";
import { useRuns } from "../catalog/context";
import { findCheckpoint, versionsFor } from "../catalog/runs";
import { Bars } from "../charts/Bars";
import { formatBytes, formatCount, formatShape, plural } from "../lib/format";
import { clamp, product } from "../lib/numbers";
import type { Column } from "../table/columns";
import { Badge } from "../ui/Badge";
import { isNumeric } from "../viewer/sides";
import { countBytes, countValues } from "./inventory";
import { fetchSparkline } from "./sparklines";

function Sparkline({ of }: { of: VariableRef }) {
  const runs = useRuns();
  const ref = { ...of, version: findCheckpoint(runs, of)?.version };
  const { data: counts } = useQuery({
    queryKey: ["sparkline", of, versionsFor(runs, of)],
    queryFn: ({ signal }) => fetchSparkline(ref, signal),
    placeholderData: keepPreviousData,
  });
  if (!counts) return null;
  return (
    <span class="sparkline" title="The distribution of a sample of the values">
      <Bars counts={counts} label="Distribution of a sample" />
    </span>
  );
}

const count = (values: number) => (
  <span title={plural(values, "value")}>{formatCount(values)}</span>
);
const muted = (text: string) => (
  <span class="muted clip" title={text}>
    {text}
  </span>
);

const SIZE_COLUMNS: Column<ListedVariable>[] = [
  {
    id: "size",
    title: "Size",
    width: 54,
    numeric: true,
    cell: ({ shape }) => count(product(shape)),
    rollUp: (variables) => count(countValues(variables)),
    rank: countValues,
  },
  {
    id: "bytes",
    title: "Bytes",
    width: 66,
    dropOrder: 4,
    numeric: true,
    cell: ({ bytes }) => muted(formatBytes(bytes)),
    rollUp: (variables) => muted(formatBytes(countBytes(variables))),
    rank: countBytes,
  },
];

const MEASURED_VARIABLES = 2000;
const widthFor = (texts: string[], letterPx: number) =>
  clamp(Math.ceil(16 + letterPx * (max(texts, ({ length }) => length) ?? 0)), 56, 140);

export function columnsFor(
  at: CheckpointRef,
  variables: ListedVariable[],
): Column<ListedVariable>[] {
  const dtypes = [...new Set(variables.map(({ dtype }) => dtype))];
  const shapes = variables.slice(0, MEASURED_VARIABLES).map(({ shape }) => formatShape(shape));
  return [
    {
      id: "shape",
      title: "Shape",
      width: widthFor(shapes, 7.4),
      grows: 0.25,
      cell: ({ shape }) => (
        <span class="clip" title={formatShape(shape)}>
          {formatShape(shape)}
        </span>
      ),
    },
    {
      id: "type",
      title: "Type",
      // The type column is omitted if all variables share one dtype: the viewer's title shows it.
      dropOrder: dtypes.length > 1 ? 1 : 3,
      width: widthFor(dtypes, 6.4),
      cell: ({ dtype }) => muted(dtype),
      rank: ([first]) => first?.dtype ?? null,
    },
    ...SIZE_COLUMNS,
    {
      id: "values",
      title: "Values",
      width: 58,
      dropOrder: 2,
      cell: ({ name, dtype, shape, problem }) =>
        !problem &&
        isNumeric(dtype) &&
        product(shape) > 1 && <Sparkline of={{ ...at, variable: name }} />,
    },
  ];
}

export function variableBadges({ problem, tied_to, made_of, trainable, role }: ListedVariable) {
  if (problem && problem.code !== "unsupported")
    return (
      <Badge tone="error" title={problem.message}>
        <span role="img" aria-label={problem.code}>
          !
        </span>
      </Badge>
    );
  if (tied_to) return <Badge title={`Shares its values with ${tied_to}`}>tied</Badge>;
  if (made_of?.[1])
    return <Badge title={`Computed from ${made_of.join(", ")}`}>{made_of.length} parts</Badge>;
  return (
    role === "weight" &&
    trainable === false && (
      <svg class="lock" role="img" viewBox="0 0 10 12">
        <title>not trainable</title>
        <path d="M1 5.5h8V11H1zM2.75 5V3.25a2.25 2.25 0 0 1 4.5 0V5" />
      </svg>
    )
  );
}
