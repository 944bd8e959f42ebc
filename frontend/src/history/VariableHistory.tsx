import { extent } from "d3-array";
import { useAnswer, useAnswers } from "../api/queries";
import type { SeriesRef, Summary, Trace, VariableRef } from "../api/types";
import { runColour } from "../catalog/colours";
import { newest } from "../catalog/runs";
import { useMatchingRuns } from "../catalog/useMatchingRuns";
import { type Line, LineChart } from "../charts/LineChart";
import { formatInteger } from "../lib/format";
import { finite } from "../lib/numbers";
import { Link } from "../state/Link";
import { navigate, useSettings } from "../state/location";
import { showVariable } from "../state/moves";
import type { Settings } from "../state/settings";
import { Name } from "../ui/Name";
import { Awaiting } from "../ui/Notice";
import { Progress } from "../ui/Progress";
import { Select } from "../ui/Select";
import { Ridges, thinned } from "./Ridges";

/** Each costs a read of the variable in all its checkpoints, and more lines cannot be told apart. */
const MOST_OTHER_RUNS = 6;

type Statistic = Settings["statistic"];

const STATISTICS: Record<Statistic, string> = {
  l2: "L2 norm",
  mean: "mean",
  std: "standard deviation",
  min: "minimum",
  max: "maximum",
  zeros: "share of zeros",
};

function statisticOf(summary: Summary, statistic: Statistic): number | null {
  if (summary.min === null) return null;
  return statistic === "zeros" ? summary.zeros / summary.size : finite(summary[statistic]);
}

function lineOf(run: string, trace: Trace | null | undefined, statistic: Statistic): Line[] {
  if (!trace?.points.length) return [];
  const x = trace.points.map(({ step }, position) => step ?? position + 1);
  const y = trace.points.map(({ summary }) => statisticOf(summary, statistic));
  return [{ label: run, colour: runColour(run), x, y }];
}

interface Props {
  series: SeriesRef;
  /** The variable in a checkpoint of the series that holds it. */
  variable: VariableRef;
}

/** One variable through its series, and beside the same variable of other runs. */
export function VariableHistory({ series, variable }: Props) {
  const { statistic } = useSettings("statistic");
  const { found } = useMatchingRuns();
  const candidates = found.filter(({ name }) => name !== series.run);
  const others = candidates.slice(0, MOST_OTHER_RUNS);

  const own = useAnswer("trace", {
    ...variable,
    of_run: series.run,
    of_series: series.series,
    histograms: true,
  });
  const theirs = useAnswers(
    "trace",
    others.map((run) => ({
      ...variable,
      of_run: run.name,
      of_series: newest(run, series.series)?.series ?? "",
      histograms: false,
    })),
    1,
  );
  const lines = [
    ...lineOf(series.run, own.result, statistic),
    ...others.flatMap(({ name }, position) => lineOf(name, theirs[position]?.result, statistic)),
  ];
  const [low = 0, high = 0] = extent(
    lines.flatMap(({ y }) => y),
    (value) => value,
  );
  const logarithmic = low > 0 && high / low > 1000;
  const points = own.result?.points ?? [];
  const ridges = thinned(points);

  return (
    <section
      class="variable-history"
      aria-label="Chosen variable"
      aria-busy={[own, ...theirs].some(({ done }) => !done)}
    >
      <Progress label="Reading the variable" of={[own, ...theirs]} />
      <figure>
        <figcaption class="variable-title">
          <h2>
            <Name text={variable.variable} />
          </h2>
          <span class="muted">
            by step
            {ridges.length < points.length &&
              `, ${ridges.length} of ${formatInteger(points.length)} shown`}
          </span>
          <Link to={{ ...showVariable(variable.variable), view: "inspect" }}>Open values</Link>
        </figcaption>
        {own.result ? (
          <Ridges points={ridges} colour={runColour(series.run)} />
        ) : (
          <Awaiting answer={own} doing="Reading the variable" />
        )}
      </figure>
      <figure>
        <figcaption class="variable-title">
          <Select
            label="Across runs"
            options={Object.keys(STATISTICS) as Statistic[]}
            describe={(option) => STATISTICS[option]}
            isChosen={(option) => option === statistic}
            onChange={(option) => navigate({ statistic: option })}
          />
          <span class="muted clip">
            {logarithmic && "log scale"}
            {others.length < candidates.length &&
              ` from ${others.length + 1} of ${formatInteger(candidates.length + 1)} runs; filter them to choose`}
          </span>
        </figcaption>
        <LineChart
          label={`The ${STATISTICS[statistic]} by step`}
          xLabel={points.some(({ step }) => step === null) ? "save" : "step"}
          wholeX
          {...{ lines, logarithmic }}
        />
      </figure>
    </section>
  );
}
