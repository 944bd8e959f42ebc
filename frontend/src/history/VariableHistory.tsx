import { isBusy, useAnswer, useAnswers } from "../api/queries";
import type { SeriesRef, VariableRef } from "../api/routes";
import { runColour } from "../catalog/colours";
import { useMatchingRuns } from "../catalog/useMatchingRuns";
import { useRelatives } from "../catalog/useRelatives";
import { LineChart } from "../charts/LineChart";
import { needsLogAxis } from "../charts/scales";
import { formatInteger, plural } from "../lib/format";
import { ScanBar } from "../scans/ScanBar";
import { Link } from "../state/Link";
import { navigate, useSettings } from "../state/location";
import { showVariable } from "../state/moves";
import { Name } from "../ui/Name";
import { Pending } from "../ui/Notice";
import { Progress } from "../ui/Progress";
import { Select } from "../ui/Select";
import { Ridges, sampleEvenly } from "./Ridges";
import { STATISTICS, type Statistic, traceLine } from "./traces";

/** Other runs are limited: each is read in full, and many lines cannot be told apart. */
const MAX_OTHER_RUNS = 6;

interface Props {
  series: SeriesRef;
  /** The variable in a checkpoint of the series that holds it. */
  variable: VariableRef;
}

/** Charts of one variable over its series, with the same variable of other runs. */
export function VariableHistory({ series, variable }: Props) {
  const { statistic } = useSettings("statistic");
  const { found } = useMatchingRuns();
  const matching = new Set(found.map(({ name }) => name));
  const candidates = (useRelatives(variable).result?.runs ?? []).filter(({ run }) =>
    matching.has(run),
  );
  const others = candidates.slice(0, MAX_OTHER_RUNS);

  const own = useAnswer("trace", {
    ...variable,
    of_run: series.run,
    of_series: series.series,
    histograms: true,
  });
  const theirs = useAnswers(
    "trace",
    others.map((other) => ({
      ...variable,
      of_run: other.run,
      of_series: other.series,
      histograms: false,
    })),
    1,
  );
  const points = own.result?.points ?? [];
  const byStep = points.every(({ step }) => step !== null);
  const traces = [series, ...others].map(({ run }, position) => ({
    run,
    ...[own, ...theirs][position],
  }));
  const lines = traces
    .map(({ run, result }) => {
      const line = traceLine(result?.points ?? [], statistic, byStep);
      const [first] = line.alarms;
      const fault = first === undefined ? null : { text: `NaN or Inf from ${first}` };
      return { label: run, colour: runColour(run), ...line, fault };
    })
    .filter(({ x }) => x.length > 0);
  const logarithmic = needsLogAxis(lines);
  const failed = traces.flatMap(({ run, result, error }, position) => {
    const saves = result?.unreadable.length ?? 0;
    if (saves > 0) return `${plural(saves, "save")} of ${run}`;
    return position > 0 && error ? run : [];
  });
  const ridges = sampleEvenly(points);

  return (
    <section
      class="variable-history"
      aria-label="Chosen variable"
      aria-busy={[own, ...theirs].some(isBusy)}
    >
      <Progress label="Reading the variable" of={[own, ...theirs]} />
      <figure>
        <figcaption class="variable-title">
          <h2>
            <Name text={variable.variable} />
          </h2>
          <span class="muted">
            distribution
            {ridges.length < points.length &&
              `, ${ridges.length} of ${formatInteger(points.length)} shown`}
          </span>
          <Link to={{ ...showVariable(variable.variable), view: "inspect" }}>Open values</Link>
        </figcaption>
        <ScanBar subject="Its history" of={[own]} />
        {own.result ? (
          <Ridges points={ridges} colour={runColour(series.run)} />
        ) : (
          <Pending answer={own} doing="Reading the variable" />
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
            {logarithmic && "log scale. "}
            {others.length < candidates.length &&
              `${others.length + 1} of ${formatInteger(candidates.length + 1)} runs; filter for others`}
          </span>
        </figcaption>
        <ScanBar subject="Adding the other runs" of={theirs} />
        {failed.length > 0 && <p class="field-error">Could not read {failed.join(", ")}.</p>}
        <LineChart
          label={`The ${STATISTICS[statistic]} by step`}
          xLabel={byStep ? "step" : "save"}
          wholeX
          {...{ lines, logarithmic }}
        />
      </figure>
    </section>
  );
}
