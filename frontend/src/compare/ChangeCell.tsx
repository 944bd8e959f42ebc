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
    rows.some(hasNonFinite) && (
      <Badge tone="error" title="Positions that hold NaN or Inf are left out of the figures">
        NaN
      </Badge>
    )
  );
}

const NotRead = () => <span class="muted">not read yet</span>;

function SampleCell({ sample: { changed, rel_l2, non_finite } }: { sample: Figures }) {
  return (
    <>
      <Badge title="Only a few thousand of its values were read">sampled</Badge>
      {changed ? (
        <span>≈ {formatPercent(rel_l2)}</span>
      ) : (
        <span class="muted clip">no change seen</span>
      )}
      {Boolean(non_finite) && <Badge tone="error">NaN</Badge>}
    </>
  );
}

export function ChangeCell({ row }: { row: PairRow | undefined }) {
  if (!row) return null;
  const { a, b, status, rel_l2, note, hint } = row;
  if (status === null) return row.sample ? <SampleCell sample={row.sample} /> : <NotRead />;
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

export function ScopeChangeCell({ rows, figures }: { rows: PairRow[]; figures?: Figures }) {
  const statuses = new Set(rows.map(({ status }) => status));
  if (statuses.has(null)) return <NotRead />;
  const [only] = statuses;
  const relative = figures?.rel_l2 ?? null;
  if (only && statuses.size === 1 && only !== "changed") return <StatusBadge status={only} />;
  const unmeasured = rows.filter(({ size }) => size === null).length;
  return (
    <>
      {relative !== null && <ChangeBar relative={relative} />}
      <NonFiniteBadge rows={rows} />
      {unmeasured > 0 && <span class="muted clip">{formatInteger(unmeasured)} left out</span>}
    </>
  );
}
