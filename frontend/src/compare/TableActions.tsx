import { useState } from "preact/hooks";
import { download } from "../api/download";
import type { Answer } from "../api/queries";
import type { ComparisonTable } from "../api/types";
import { useRuns } from "../catalog/context";
import { findCheckpoint } from "../catalog/runs";
import type { DerivedRef } from "../derived/recipes";
import { currentSettings } from "../state/location";
import { Action } from "../ui/Action";
import { Button } from "../ui/Button";
import { OptionsDialog } from "./OptionsDialog";
import { type Options, requestOptions } from "./request";

interface Props {
  sides: DerivedRef[];
  column: number;
  options: Options;
  /** The active column's comparison. */
  answer: Answer<ComparisonTable>;
}

/** The table's options and its export. */
export function TableActions({ sides: [a, ...others], column, options, answer }: Props) {
  const runs = useRuns();
  const [showsOptions, setShowsOptions] = useState(false);
  const { infer, overlap, rtol, atol, pairs, renames } = options;
  const setOptions = [!infer, overlap, rtol, atol, ...pairs, ...renames].filter(Boolean).length;
  const save = (format: string) => () => {
    const { search, status } = currentSettings();
    const request = {
      ...a,
      ...requestOptions(options),
      compared: others.map((b) => [b.run, b.checkpoint, findCheckpoint(runs, b)?.version ?? ""]),
      derive_b: others.map(({ derive }) => derive ?? ""),
      column,
      search,
      status_filter: status,
      format,
    };
    return download("comparison_file", request, runs, `comparison.${format}`);
  };
  return (
    <>
      <Button onClick={() => setShowsOptions(true)}>
        Options{setOptions > 0 && ` (${setOptions})`}
      </Button>
      <span class="actions">
        <Action label="CSV" name="Export the table as CSV" run={save("csv")} />
        <Action label="JSON" name="Export the table as JSON" run={save("json")} />
      </span>
      {showsOptions && (
        <OptionsDialog
          table={answer.result}
          error={answer.error}
          onClose={() => setShowsOptions(false)}
        />
      )}
    </>
  );
}
