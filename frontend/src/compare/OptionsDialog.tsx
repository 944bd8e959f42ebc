import type { ComparisonTable } from "../api/types";
import { formatInteger } from "../lib/format";
import { navigate, useSettings } from "../state/location";
import { reset } from "../state/settings";
import { AmountEntry } from "../ui/AmountEntry";
import { Dialog } from "../ui/Dialog";
import { RuleList } from "./RuleList";
import { OPTION_KEYS } from "./request";

interface Props {
  table: ComparisonTable | null;
  /** The server's reason for refusing the current options. */
  error: Error | null;
  onClose(): void;
}

export function OptionsDialog({ table, error, onClose }: Props) {
  const options = useSettings(...OPTION_KEYS);
  const namesIn = (side: "a" | "b") => (table?.rows ?? []).flatMap((row) => row[side]?.name ?? []);
  const toggle = (key: "infer" | "overlap", label: string) => (
    <label class="toolbar">
      <input
        type="checkbox"
        checked={options[key]}
        onChange={(event) => navigate({ [key]: event.currentTarget.checked })}
      />
      {label}
    </label>
  );
  const tolerance = (key: "rtol" | "atol") => (
    <span class="labelled">
      {key}
      <AmountEntry
        class="tolerance"
        label={key}
        value={String(options[key])}
        onCommit={(amount) => navigate({ [key]: amount })}
      />
    </span>
  );
  return (
    <Dialog title="Pairing and tolerance" onClose={onClose}>
      {toggle("infer", "Infer pairs among variables whose names differ")}
      {toggle("overlap", "Compare variables whose shapes differ on their overlap")}
      <div class="toolbar">
        Count as close within {tolerance("rtol")} {tolerance("atol")}
      </div>
      <RuleList
        title={`Rename ${options.renamed_side.toUpperCase()}'s variables`}
        action="Add rule"
        fields={[
          { label: "Regular expression", placeholder: String.raw`Regular expression: layer_(\d+)` },
          {
            label: "Replacement",
            placeholder: String.raw`Replacement: blocks/\1`,
            optional: true,
          },
        ]}
        rules={options.renames}
        notes={table?.paired_by_rule?.map((count) => `paired ${formatInteger(count)}`)}
        onChange={(renames) =>
          navigate({ renames, ...(renames.length === 0 && reset("renamed_side")) })
        }
      />
      <RuleList
        title="Pair by hand"
        action="Add pair"
        fields={[
          { label: "Variable in A", suggestions: namesIn("a") },
          { label: "Variable in B", suggestions: namesIn("b") },
        ]}
        rules={options.pairs}
        onChange={(pairs) => navigate({ pairs })}
      />
      <p class="muted">
        A name may take a slice, a shape and an order of axes:{" "}
        <code>qkv[:64].T.reshape(64, 4, 16)</code>
      </p>
      {table?.set_aside?.map((message) => (
        <p key={message} class="banner">
          {message}
        </p>
      ))}
      {error && (
        <p class="field-error" role="alert">
          {error.message}
        </p>
      )}
    </Dialog>
  );
}
