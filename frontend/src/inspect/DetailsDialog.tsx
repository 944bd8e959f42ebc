import { greatest } from "d3-array";
import type { Role } from "../api/routes";
import type { CheckpointInfo, Listing } from "../api/types";
import { paletteColour } from "../catalog/colours";
import { formatBytes, formatInteger, formatNumber, formatPercent } from "../lib/format";
import { ROLE_LABELS, ROLES } from "../table/RoleFilter";
import { Dot } from "../ui/Badge";
import { Dialog } from "../ui/Dialog";
import { countBytes, countValues, withRole } from "./inventory";

interface Props {
  checkpoint: CheckpointInfo;
  listing: Listing;
  onClose(): void;
}

const NOTABLE_RATIO = 1.15;

const REASONS: Record<Role, string> = {
  weight: "weights",
  optimizer: "optimizer state",
  other: "other variables",
};

function BytesByRole({ checkpoint, listing }: Omit<Props, "onClose">) {
  const roles = ROLES.map((role) => {
    const variables = withRole(listing.variables, role);
    const counts = [variables.length, countValues(variables)];
    const bytes = countBytes(variables);
    return { label: ROLE_LABELS[role], reason: REASONS[role], counts, bytes };
  });
  const rest = checkpoint.bytes - countBytes(listing.variables);
  const parts =
    rest > 0
      ? [
          ...roles,
          {
            label: "Index, graph and other files",
            reason: "its index, graph and other files",
            counts: [],
            bytes: rest,
          },
        ]
      : roles;
  const total = checkpoint.bytes - Math.min(rest, 0);
  const weights = parts[0]?.bytes ?? 0;
  const largest = greatest(parts.slice(1), ({ bytes }) => bytes);
  return (
    <>
      {weights > 0 && largest && total >= NOTABLE_RATIO * weights && (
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
            {["Part", "Variables", "Values", "Bytes", "Share"].map((title) => (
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

export function DetailsDialog({ checkpoint, listing, onClose }: Props) {
  const facts = [
    ["Path", listing.path],
    ["Format", checkpoint.format],
    ["Step", checkpoint.step],
    ["Epoch", checkpoint.epoch],
    ["Saved", new Date(checkpoint.modified * 1000).toLocaleString()],
    ["On disk", formatBytes(checkpoint.bytes)],
    ...Object.entries(listing.details),
  ].filter(([, value]) => value !== null);
  return (
    <Dialog title={checkpoint.name} onClose={onClose}>
      <BytesByRole checkpoint={checkpoint} listing={listing} />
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
