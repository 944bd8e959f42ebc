import { useState } from "preact/hooks";
import { download } from "../api/download";
import { fetchResult } from "../api/queries";
import type { VariableRef } from "../api/routes";
import type { Layout, TensorRef } from "../api/types";
import { useRuns } from "../catalog/context";
import type { Runs } from "../catalog/runs";
import { pythonCalls, recipeOf } from "../derived/recipes";
import { copyText } from "../lib/clipboard";
import { currentSettings, useSettings } from "../state/location";
import { Action } from "../ui/Action";
import { planeFor, selectionText, sliceOnShow, sliderAxes } from "./plane";
import { pythonFor, type Source } from "./python";
import { viewOf } from "./scene";
import { isPair, onSide, SIDE_LABELS, type Side } from "./sides";

async function sourceOf(ref: VariableRef, view: string | undefined, runs: Runs): Promise<Source> {
  const { run, checkpoint, variable, derive } = ref;
  const pathOf = async (run: string, checkpoint: string) =>
    (await fetchResult("variables", { run, checkpoint }, runs)).path;
  const recipe = recipeOf(derive);
  const calls = pythonCalls(recipe, recipe.base && (await pathOf(...recipe.base)));
  const request = { run, checkpoint, variable, derive, view_a: view };
  const { shape } = await fetchResult("layout", request, runs);
  return { path: await pathOf(run, checkpoint), calls, name: variable, view, shape };
}

/**
 * What to export. The selection is read when the button is clicked and its layout is awaited,
 * because the same click may have committed a selection that the viewer does not show yet.
 */
async function exportedView(tensor: TensorRef, runs: Runs, allSlices: boolean) {
  const settings = currentSettings();
  const view = viewOf(tensor, settings);
  const layout = await fetchResult("layout", view, runs);
  const plane = planeFor(layout, tensor.variable, settings);
  if (allSlices || sliderAxes(layout, plane).length === 0) return { view, layout };
  const slice = sliceOnShow(layout, plane);
  return { view: { ...view, select: selectionText(slice.axes, slice.shape) }, layout: slice };
}

interface Props {
  tensor: TensorRef;
  /** The layout on show, if there is one. */
  layout: Layout | undefined;
  sides: Side[];
}

/** Buttons that download or copy the selection. A download holds the last visible side. */
export function Exports({ tensor, layout, sides }: Props) {
  const runs = useRuns();
  const settings = useSettings("down", "across", "at", "cell");
  const [allSlices, setAllSlices] = useState(false);
  const hasSliders =
    layout && sliderAxes(layout, planeFor(layout, tensor.variable, settings)).length > 0;
  const side = sides.at(-1) ?? "a";
  const { run_b: run, checkpoint_b: checkpoint, variable_b: variable, view_a, view_b } = tensor;
  const copy = async () => {
    const exported = await exportedView(tensor, runs, allSlices);
    const hasB = run != null && checkpoint != null && variable != null;
    const derive = tensor.derive_b;
    const b = hasB ? await sourceOf({ run, checkpoint, variable, derive }, view_b, runs) : null;
    await copyText(pythonFor(await sourceOf(tensor, view_a, runs), b, exported.layout, sides));
  };
  const stem = isPair(tensor)
    ? `${tensor.variable}-${side}`
    : `${tensor.checkpoint}-${tensor.variable}`;
  const save = (format: "npy" | "csv") => async () => {
    const { view } = await exportedView(tensor, runs, allSlices);
    await download("slice", { ...onSide(view, side), format }, runs, `${stem}.${format}`);
  };
  return (
    <span class="actions">
      <Action label="Copy as Python" confirmation="Copied" run={copy} />
      <span class="muted">Export{isPair(tensor) && ` ${SIDE_LABELS[side]}`}</span>
      <Action label=".npy" name="Export the selection as .npy" run={save("npy")} />
      <Action label="CSV" name="Export the selection as CSV" run={save("csv")} />
      {hasSliders && (
        <label class="labelled" title="Copy or export the whole selection, not only this slice">
          <input type="checkbox" checked={allSlices} onChange={() => setAllSlices(!allSlices)} />
          all slices
        </label>
      )}
    </span>
  );
}
