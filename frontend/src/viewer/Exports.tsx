import { download } from "../api/download";
import { queryClient, routeQuery } from "../api/queries";
import type { VariableRef } from "../api/routes";
import type { Layout, ViewRef } from "../api/types";
import { useRuns } from "../catalog/context";
import type { Runs } from "../catalog/runs";
import { copyText } from "../lib/clipboard";
import { Action } from "../ui/Action";
import { pythonFor, type Source } from "./python";
import { isPair, onSide, SIDE_LABELS, type Side } from "./sides";

async function sourceOf({ run, checkpoint, variable }: VariableRef, runs: Runs): Promise<Source> {
  const { result } = await queryClient.fetchQuery(
    routeQuery("variables", { run, checkpoint }, runs),
  );
  const found = result?.variables.find(({ name }) => name === variable);
  if (!result || !found) throw new Error(`${checkpoint} no longer holds ${variable}.`);
  return { path: result.path, name: variable, shape: found.shape };
}

interface Props {
  view: ViewRef;
  layout: Layout;
  sides: Side[];
}

/** Buttons that download or copy the selection. A download holds the last visible side. */
export function Exports({ view, layout, sides }: Props) {
  const runs = useRuns();
  const side = sides.at(-1) ?? "a";
  const { run_b: run, checkpoint_b: checkpoint, variable_b: variable, axes_b: axes } = view;
  const copy = async () => {
    const hasB = run != null && checkpoint != null && variable != null;
    const b = hasB ? { ...(await sourceOf({ run, checkpoint, variable }, runs)), axes } : null;
    await copyText(pythonFor(await sourceOf(view, runs), b, layout, sides));
  };
  const stem = isPair(view) ? `${view.variable}-${side}` : `${view.checkpoint}-${view.variable}`;
  const save = (format: string) => () =>
    download("slice", { ...onSide(view, side), format }, runs, `${stem}.${format}`);
  return (
    <span class="actions">
      <Action label="Copy as Python" confirmation="Copied" run={copy} />
      <span class="muted">Export{isPair(view) && ` ${SIDE_LABELS[side]}`}</span>
      <Action label=".npy" name="Export the selection as .npy" run={save("npy")} />
      <Action label="CSV" name="Export the selection as CSV" run={save("csv")} />
    </span>
  );
}
