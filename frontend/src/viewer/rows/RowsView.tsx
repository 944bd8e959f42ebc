import { Fragment } from "preact";
import { download } from "../../api/download";
import { useAnswer, useHeld } from "../../api/queries";
import type { RowReport, RowSet } from "../../api/types";
import { paletteColour } from "../../catalog/colours";
import { useRuns } from "../../catalog/context";
import { LineChart } from "../../charts/LineChart";
import { formatInteger, plural } from "../../lib/format";
import { finite } from "../../lib/numbers";
import { Link } from "../../state/Link";
import { navigate, useSettings } from "../../state/location";
import { showRow } from "../../state/moves";
import type { Change } from "../../state/settings";
import { Action } from "../../ui/Action";
import { Pending } from "../../ui/Notice";
import { Progress } from "../../ui/Progress";
import { Segmented } from "../../ui/Segmented";
import type { Mode, TensorProps } from "../modes";
import { isMatrix } from "../sides";
import { RowProjection } from "./RowProjection";
import { RowTable } from "./RowTable";
import "./rows.css";

const LISTED_RANGES = 12;

interface Props {
  report: RowReport;
  /** What a row is called: a row or a column. */
  noun: string;
  toRow(row: number): Change;
}

function RowList({ report, noun, toRow, what, found }: Props & { what: string; found: RowSet }) {
  if (found.count === 0) return null;
  const tokens = new Map(report.tokens);
  const ranges = found.ranges.slice(0, LISTED_RANGES);
  const more = ranges.reduce((left, [first, last]) => left - (last - first + 1), found.count);
  return (
    <p class="row-list">
      {plural(found.count, noun)} {what}:{" "}
      {ranges.map(([first, last]) => (
        <Fragment key={first}>
          <Link to={toRow(first)}>{first === last ? first : `${first} to ${last}`}</Link>
          {first === last && tokens.has(first) && <bdi class="token">{tokens.get(first)}</bdi>}
        </Fragment>
      ))}
      {more > 0 && `and ${formatInteger(more)} more`}
    </p>
  );
}

function Profile({ report: { profile, moved }, noun, toRow }: Props) {
  const x = profile.high.map((_, bin) => bin * profile.pool);
  const subject = moved === null ? "norm" : "norm of Δ";
  const line = (label: string, values: typeof profile.high, position: number) => ({
    label,
    colour: paletteColour(position),
    x,
    y: values.map(finite),
  });
  const lines =
    profile.pool === 1
      ? [line(subject, profile.high, 0)]
      : [
          line(`highest ${subject} of each ${plural(profile.pool, noun)}`, profile.high, 0),
          line("lowest", profile.low, 1),
        ];
  return (
    <LineChart
      label={`Each ${noun}'s ${subject}`}
      xLabel={noun}
      lines={lines}
      wholeX
      onPick={(row) => navigate(toRow(row))}
    />
  );
}

/** A matrix read as a list of vectors, such as an embedding. */
function RowsView({ tensor, variable, identity }: TensorProps) {
  const runs = useRuns();
  const { along: noun } = useSettings("along");
  const rank = variable.shape.length;
  const toRow = (row: number) => ({
    ...identity,
    ...showRow(row, rank, noun === "row" ? 0 : rank - 1),
  });
  const request = { ...tensor, along: noun };
  const answer = useHeld(useAnswer("rows", request));
  const report = answer.result;
  const doing = `Measuring the ${noun}s`;
  const switcher = (
    <Segmented
      label="Along"
      choices={{ row: "By row", column: "By column" }}
      value={noun}
      onChange={(along) => navigate({ ...identity, along })}
    />
  );
  if (!report) {
    return (
      <>
        <div class="toolbar">{switcher}</div>
        <Pending answer={answer} doing={doing} />
      </>
    );
  }
  const shared = { report, noun, toRow };
  const all = plural(report.count, noun);
  const ofB = report.moved === null ? "" : " in B";
  const save = () => download("rows_file", request, runs, `${variable.name}-${noun}s.csv`);

  return (
    <div class={answer.isStale ? "rows-view stale" : "rows-view"} aria-busy={!answer.done}>
      <Progress label={doing} of={[answer]} />
      <div class="toolbar">
        {switcher}
        <h3>{report.moved === null ? all : `${formatInteger(report.moved)} of ${all} moved`}</h3>
        <span class="actions">
          {report.vocabulary && <span class="muted">Tokens from {report.vocabulary}</span>}
          <Action label="CSV" name={`Export the ${noun}s as CSV`} run={save} />
        </span>
      </div>
      <div>
        {report.notes.length > 0 && <p>{report.notes.join(" ")}</p>}
        <RowList {...shared} what={`all zero${ofB}`} found={report.zero} />
        <RowList {...shared} what={`with NaN or Inf${ofB}`} found={report.non_finite} />
      </div>
      <Profile {...shared} />
      <div class="rows-detail">
        <RowTable key={`${variable.name} ${noun}`} {...shared} request={request} />
        <RowProjection {...shared} />
      </div>
    </div>
  );
}

export const ROWS_MODE: Mode = {
  id: "rows",
  label: () => "Rows",
  supports: isMatrix,
  OfTensor: RowsView,
};
