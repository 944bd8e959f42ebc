import { useAnswer, useHeld } from "../../api/queries";
import type { RowReport } from "../../api/types";
import { paletteColour } from "../../catalog/colours";
import { LineChart } from "../../charts/LineChart";
import { formatInteger, formatNumber, plural } from "../../lib/format";
import { finite } from "../../lib/numbers";
import { Link } from "../../state/Link";
import { navigate } from "../../state/location";
import { showRow } from "../../state/moves";
import type { Change } from "../../state/settings";
import { Pending } from "../../ui/Notice";
import { Progress } from "../../ui/Progress";
import type { Mode, TensorProps } from "../modes";
import { isNumeric } from "../sides";
import { RowProjection } from "./RowProjection";
import "./rows.css";

const LISTED_ROWS = 12;

interface Props {
  report: RowReport;
  toRow(row: number): Change;
}

type ListProps = Pick<Props, "toRow"> & { what: string; found: RowReport["zero"] };

function RowList({ what, found, toRow }: ListProps) {
  if (found.count === 0) return null;
  const listed = found.rows.slice(0, LISTED_ROWS);
  return (
    <p class="row-list">
      {plural(found.count, "row")} {what}:{" "}
      {listed.map((row) => (
        <Link key={row} to={toRow(row)}>
          {row}
        </Link>
      ))}
      {found.count > listed.length && `and ${formatInteger(found.count - listed.length)} more`}
    </p>
  );
}

function Profile({ report: { profile, moved }, toRow }: Props) {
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
          line(`highest ${subject} of each ${plural(profile.pool, "row")}`, profile.high, 0),
          line("lowest", profile.low, 1),
        ];
  return (
    <LineChart
      label={`Each row's ${subject}`}
      xLabel="row"
      lines={lines}
      wholeX
      onPick={(row) => navigate(toRow(row))}
    />
  );
}

function TopRows({ report: { top, moved }, toRow }: Props) {
  const isPair = moved !== null;
  return (
    <div class="top-rows">
      <table class="plain-table">
        <caption>{isPair ? "Moved most" : "Largest rows"}</caption>
        <thead>
          <tr>
            {(isPair ? ["Row", "‖Δ‖", "‖A‖", "‖B‖"] : ["Row", "Norm"]).map((title) => (
              <th key={title}>{title}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {top.map(({ row, norm, norm_b, change }) => (
            <tr key={row}>
              <td>
                <Link to={toRow(row)}>{row}</Link>
              </td>
              {(isPair ? [change, norm, norm_b] : [norm]).map((value, position) => (
                <td key={position}>{formatNumber(value, 3)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** A matrix read as a list of vectors, such as an embedding. */
function RowsView({ tensor, variable, identity }: TensorProps) {
  const toRow = (row: number) => ({ ...identity, ...showRow(row, variable.shape.length) });
  const answer = useHeld(useAnswer("rows", tensor));
  const report = answer.result;
  if (!report) return <Pending answer={answer} doing="Measuring the rows" />;
  const rows = plural(report.count, "row");
  const ofB = report.moved === null ? "" : " in B";
  return (
    <div class={answer.isStale ? "rows-view stale" : "rows-view"} aria-busy={!answer.done}>
      <Progress label="Measuring the rows" of={[answer]} />
      <div>
        <h3>{report.moved === null ? rows : `${formatInteger(report.moved)} of ${rows} moved`}</h3>
        <RowList what={`all zero${ofB}`} found={report.zero} toRow={toRow} />
        <RowList what={`with NaN or Inf${ofB}`} found={report.non_finite} toRow={toRow} />
      </div>
      <Profile report={report} toRow={toRow} />
      <div class="rows-detail">
        <TopRows report={report} toRow={toRow} />
        <RowProjection report={report} toRow={toRow} />
      </div>
    </div>
  );
}

export const ROWS_MODE: Mode = {
  id: "rows",
  label: () => "Rows",
  supports: ({ dtype, shape }) => isNumeric(dtype) && shape.length > 1 && !shape.includes(0),
  OfTensor: RowsView,
};
