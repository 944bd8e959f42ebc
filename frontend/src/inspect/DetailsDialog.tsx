import { greatest, sum } from "d3-array";
import { useAnswer } from "../api/queries";
import type { Role } from "../api/routes";
import type { CheckpointInfo, CheckpointRef, Listing, Sizes } from "../api/types";
import { paletteColour } from "../catalog/colours";
import { formatBytes, formatInteger, formatNumber, formatPercent } from "../lib/format";
import { ROLE_LABELS, ROLES } from "../table/RoleFilter";
import { Dot } from "../ui/Badge";
import { Dialog } from "../ui/Dialog";
import { Pending } from "../ui/Notice";
import { withRole } from "./inventory";

interface Props {
  at: CheckpointRef;
  checkpoint: CheckpointInfo;
  onClose(): void;
}

const NOTABLE_RATIO = 1.15;

const REASONS: Record<Role, string> = {
  weight: "weights",
  optimizer: "optimizer state",
  other: "other variables",
};

/** The parts of the files, weights first. `reason` completes "The largest other part is". */
function partsOf({ variables, totals }: Listing, sizes: Sizes) {
  const roles = ROLES.map((role) => ({
    label: ROLE_LABELS[role],
    reason: REASONS[role],
    counts: [withRole(variables, role).length, totals[role]?.elements ?? 0],
    bytes: sizes.roles[role] ?? 0,
  }));
  const files = Object.entries(sizes.other_files);
  const rest = [
    {
      label: "Unused storage",
      reason:
        "storage that no variable uses. PyTorch saves all of the tensor behind a view, unless the view is cloned first",
      bytes: sizes.unused,
    },
    {
      label: "Headers and other data",
      reason: "headers and other data outside its variables",
      bytes: sizes.overhead,
    },
    {
      label: "Files without values",
      reason: `files without values, such as ${greatest(files, ([, bytes]) => bytes)?.[0]}`,
      bytes: sum(files, ([, bytes]) => bytes),
    },
  ];
  return [
    ...roles,
    ...rest.filter(({ bytes }) => bytes > 0).map((part) => ({ ...part, counts: [] })),
  ];
}

function BytesByRole({ at, listing }: { at: CheckpointRef; listing: Listing }) {
  const answer = useAnswer("sizes", at);
  if (!answer.result) return <Pending answer={answer} doing="Adding up the sizes" />;
  const { missing } = answer.result;
  const parts = partsOf(listing, answer.result);
  const total = sum(parts, ({ bytes }) => bytes);
  const weights = parts[0]?.bytes ?? 0;
  const largest = greatest(parts.slice(1), ({ bytes }) => bytes);
  return (
    <>
      {missing > 0 && (
        <h3>{formatBytes(missing)} of values are missing or damaged, and are not counted.</h3>
      )}
      {missing === 0 && weights > 0 && largest && total >= NOTABLE_RATIO * weights && (
        <h3>
          It is {formatNumber(total / weights, 2)} times the size of its weights. The largest other
          part is {largest.reason}.
        </h3>
      )}
      <div class="shares" aria-hidden="true">
        {parts.map(({ label, bytes }, position) => (
          <span
            key={label}
            style={{ flexGrow: bytes, background: `var(--${paletteColour(position)})` }}
          />
        ))}
      </div>
      <table class="plain-table">
        <thead>
          <tr>
            {["Part", "Variables", "Values", "On disk", "Share"].map((title) => (
              <th key={title}>{title}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {parts.map(({ label, counts: [variables, values], bytes }, position) => (
            <tr key={label}>
              <th scope="row">
                <Dot colour={paletteColour(position)} /> {label}
              </th>
              <td>{variables !== undefined && formatInteger(variables)}</td>
              <td>{values !== undefined && formatInteger(values)}</td>
              <td>{formatBytes(bytes)}</td>
              <td>{formatPercent(total > 0 ? bytes / total : null)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </>
  );
}

/** What is on disk, even while derived weights are on show. */
export function DetailsDialog({ at, checkpoint, onClose }: Props) {
  const answer = useAnswer("variables", at);
  const listing = answer.result;
  const facts = [
    ["Path", listing?.path],
    ["Format", checkpoint.format],
    ["Step", checkpoint.step],
    ["Epoch", checkpoint.epoch],
    ["Saved", new Date(checkpoint.modified * 1000).toLocaleString()],
    ["On disk", formatBytes(checkpoint.bytes)],
    ...Object.entries(listing?.details ?? {}),
  ].filter(([, value]) => value != null);
  return (
    <Dialog title={checkpoint.name} onClose={onClose}>
      {listing ? (
        <BytesByRole {...{ at, listing }} />
      ) : (
        <Pending answer={answer} doing="Reading the list of variables" />
      )}
      <table class="plain-table prose">
        <tbody>
          {facts.map(([label, value], position) => (
            <tr key={position}>
              <th scope="row">{label}</th>
              <td>{value}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </Dialog>
  );
}
