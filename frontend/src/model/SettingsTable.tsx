import { useState } from "preact/hooks";
import type { ComparisonTable } from "../api/types";
import { formatInteger, plural } from "../lib/format";
import { Button } from "../ui/Button";

const FIRST_SHOWN = 6;
/** More settings than this on one side alone come from another kind of file, and say little. */
const FEW_ONE_SIDED = 12;

const value = (text: string | null) => text ?? <span class="muted">not stored</span>;

/** The settings that differ. The server lists those that both sides store first. */
export function SettingsTable({
  table: { settings, settings_compared },
}: {
  table: ComparisonTable;
}) {
  const [showsAll, setShowsAll] = useState(false);
  if (!settings_compared) return null;
  if (settings.length === 0)
    return <p class="muted">No difference in the {plural(settings_compared, "setting")}.</p>;
  const onBoth = settings.filter(({ a, b }) => a !== null && b !== null);
  const notable = settings.length - onBoth.length > FEW_ONE_SIDED ? onBoth : settings;
  const shown = showsAll ? settings : notable.slice(0, FIRST_SHOWN);
  return (
    <section>
      <h3>
        Settings that differ{" "}
        <span class="muted">
          {formatInteger(settings.length)} of {formatInteger(settings_compared)}
        </span>
      </h3>
      <table
        hidden={shown.length === 0}
        class="plain-table settings-table"
        aria-label="Settings that differ"
      >
        <thead>
          <tr>
            <th>Setting</th>
            <th>A</th>
            <th>B</th>
          </tr>
        </thead>
        <tbody>
          {shown.map(({ name, a, b }) => (
            <tr key={name}>
              <th scope="row">{name}</th>
              <td>{value(a)}</td>
              <td>{value(b)}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {shown.length < settings.length && (
        <Button look="link" onClick={() => setShowsAll(true)}>
          Show {formatInteger(settings.length - shown.length)}{" "}
          {shown.length < onBoth.length ? "more" : "that only one side stores"}
        </Button>
      )}
    </section>
  );
}
