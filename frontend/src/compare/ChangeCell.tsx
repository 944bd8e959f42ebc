import type { Status } from "../api/routes";
import type { Figures, Num, PairRow } from "../api/types";
import { formatInteger, formatPercent, formatShape } from "../lib/format";
import { clamp } from "../lib/numbers";
import { Badge, type Tone } from "../ui/Badge";
import { hasNonFinite } from "./pairs";

const STATUSES: Record<Status, [label: string, tone: Tone]> = {
  identical: ["identical", "plain"],
  close: ["close", "plain"],
  changed: ["changed", "warning"],
  shape: ["shape", "warning"],
  only_a: ["only in A", "warning"],
  only_b: ["only in B", "warning"],
  unreadable: ["unreadable", "error"],
};

export function StatusBadge({ status }: { status: Status }) {
  const [label, tone] = STATUSES[status];
  return <Badge tone={tone}>{label}</Badge>;
}

const BAR_PX = 56;

/** The bar's length is the square root of the change, so that small changes stay visible. */
function ChangeBar({ relative }: { relative: Num }) {
  const width = clamp(Math.sqrt(Number(relative)) * BAR_PX, 2, BAR_PX) || 2;
  return (
    <>
      <span class="change-bar" style={{ width: `${width}px` }} />
      <span>{formatPercent(relative)}</span>
    </>
  );
}

function NonFiniteBadge({ rows }: { rows: PairRow[] }) {
  return (
    rows.some((row) => hasNonFinite(row) || (row.status === null && row.sample?.non_finite)) && (
      <Badge tone="error" title="Positions that hold NaN or Inf are left out of the figures">
        NaN
      </Badge>
    )
  );
}

const SampledBadge = () => (
  <Badge title="Only a few thousand values of a variable were read">sampled</Badge>
);

const NotRead = () => <span class="muted">not read yet</span>;

function SampleCell({ row }: { row: PairRow }) {
  return (
    <>
      <SampledBadge />
      {row.sample?.changed ? (
        <span>≈ {formatPercent(row.sample.rel_l2)}</span>
      ) : (
        <span class="muted clip">no change seen</span>
      )}
      <NonFiniteBadge rows={[row]} />
    </>
  );
}

export function ChangeCell({ row }: { row: PairRow | undefined }) {
  if (!row) return null;
  const { a, b, status, rel_l2, note, hint } = row;
  if (status === null) return row.sample ? <SampleCell row={row} /> : <NotRead />;
  const relative = status === "identical" ? null : rel_l2;
  const hasShapes = status === "shape" || !a || !b;
  const shapes = [row.view_a ?? a, row.view_b ?? b]
    .flatMap((side) => (side ? formatShape(side.shape) : []))
    .join(" → ");
  const remark = hint ?? (hasShapes && relative === null ? shapes : note);
  return (
    <>
      {(status !== "changed" || (relative === null && !hasNonFinite(row))) && (
        <StatusBadge status={status} />
      )}
      {relative !== null && <ChangeBar relative={relative} />}
      <NonFiniteBadge rows={[row]} />
      {remark && (
        <span class="muted clip" title={remark}>
          {remark}
        </span>
      )}
    </>
  );
}

/** What a figure for all of `rows` does not cover. */
export function Caveats({ rows }: { rows: PairRow[] }) {
  const unreadable = rows.filter(({ status }) => status === "unreadable").length;
  const leftOut = rows.filter(({ status, size }) => status && size === null).length - unreadable;
  return (
    <>
      <NonFiniteBadge rows={rows} />
      {unreadable > 0 && <Badge tone="error">{formatInteger(unreadable)} unreadable</Badge>}
      {leftOut > 0 && (
        <span
          class="muted clip"
          title="Variables without a figure, such as those without a partner of their shape"
        >
          {formatInteger(leftOut)} left out
        </span>
      )}
    </>
  );
}

export function ScopeChangeCell({ rows, figures }: { rows: PairRow[]; figures?: Figures }) {
  const statuses = new Set(rows.map(({ status }) => status));
  const [only] = statuses;
  if (only && statuses.size === 1 && only !== "changed") return <StatusBadge status={only} />;
  const isUnread = rows.some(({ status, sample }) => !status && !sample);
  const changed = rows.filter((row) =>
    row.status ? row.status === "changed" : row.sample?.changed,
  ).length;
  const summary = () => {
    if (isUnread) return <NotRead />;
    if (figures?.rel_l2 != null && !statuses.has(null))
      return <ChangeBar relative={figures.rel_l2} />;
    // A scope has no figure until the whole comparison is done.
    return (
      <>
        {statuses.has(null) && <SampledBadge />}
        {changed > 0 && (
          <span class="clip">
            {statuses.has(null) && "≥ "}
            {formatInteger(changed)} changed
          </span>
        )}
      </>
    );
  };
  return (
    <>
      {summary()}
      <Caveats rows={rows} />
    </>
  );
}
