import type { PairRow } from "../api/types";
import { readAmount } from "../state/codecs";
import { navigate, useSettings } from "../state/location";
import { Dialog } from "../ui/Dialog";
import { Entry } from "../ui/Entry";
import { RuleList } from "./RuleList";
import { OPTION_KEYS } from "./request";

interface Props {
  rows: PairRow[];
  /** The server's reason for refusing the current options. */
  error: Error | null;
  onClose(): void;
}

export function OptionsDialog({ rows, error, onClose }: Props) {
  const options = useSettings(...OPTION_KEYS);
  const namesIn = (side: "a" | "b") => rows.flatMap((row) => row[side]?.name ?? []);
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
      <Entry
        class="tolerance"
        label={key}
        value={String(options[key])}
        onCommit={(text) => navigate({ [key]: readAmount(text || "0") ?? options[key] })}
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
        title="Rename A's variables"
        action="Add rule"
        fields={[
          { label: "Regular expression", placeholder: String.raw`Regular expression: layer_(\d+)` },
          { label: "Replacement", placeholder: String.raw`Replacement: blocks/\1`, optional: true },
        ]}
        rules={options.renames}
        onChange={(renames) => navigate({ renames })}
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
      {error && (
        <p class="field-error" role="alert">
          {error.message}
        </p>
      )}
    </Dialog>
  );
}
