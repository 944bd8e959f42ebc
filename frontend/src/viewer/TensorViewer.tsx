import { ApiError } from "../api/client";
import { useAnswer, useHeld, withContext } from "../api/queries";
import * as location from "../state/location";
import { WHOLE_PLANE, WHOLE_TENSOR } from "../state/moves";
import { type Change, reset } from "../state/settings";
import { Entry } from "../ui/Entry";
import { Failure, Pending } from "../ui/Notice";
import { Segmented } from "../ui/Segmented";
import { Exports } from "./Exports";
import { MODES, type Mode, type TensorProps } from "./modes";
import { PlaneView } from "./PlaneView";
import { freeAxes } from "./plane";
import { type Stepping, StepSlider } from "./StepSlider";
import { viewOf } from "./scene";
import { isNumeric, isPair, SIDE_LABELS, type Side } from "./sides";
import { TensorScans } from "./TensorScans";
import { useLimits } from "./useLimits";
import "./viewer.css";

export interface ViewerProps extends TensorProps {
  stepping: Stepping;
}

/** Shows the values of a variable, or of a pair as A, B and their difference. */
export function TensorViewer({ tensor, variable, identity, stepping }: ViewerProps) {
  const settings = location.useSettings("mode", "select", "view_as", "side", "cell");
  const navigate = (change: Change) => location.navigate({ ...identity, ...change });

  const view = viewOf(tensor, settings);
  const answer = useAnswer("layout", view);
  // The old selection stays with its layout, so no request has the shape of another checkpoint.
  const { view: shown = view, value: layout } = useHeld(withContext(answer, { view })).result ?? {};
  const rank = layout ? freeAxes(layout).length : variable.shape.length;
  const modes = MODES.filter(({ supports }) => supports(variable, rank));
  // The grid supports every variable, so there is always a mode.
  const mode = modes.find(({ id }) => id === settings.mode) ?? (modes[0] as Mode);
  const hasPlane = "OfPlane" in mode;
  const numeric = isNumeric(variable.dtype);
  const allSides: Side[] = isPair(tensor) ? (numeric ? ["a", "b", "delta"] : ["a", "b"]) : ["a"];
  const onlySide = allSides.find((side) => side === settings.side);
  const sides = onlySide ? [onlySide] : allSides;
  const isColoured = numeric && variable.shape.length > 0 && hasPlane;
  const { limits, pinLimits } = useLimits(tensor, isColoured ? sides : []);

  const content = () => {
    if (!hasPlane) return <mode.OfTensor {...{ tensor, variable, identity }} />;
    if (layout) {
      return (
        <PlaneView view={shown} {...{ layout, sides, limits, identity }} Draw={mode.OfPlane} />
      );
    }
    const { error } = answer;
    const wasMistyped =
      error instanceof ApiError &&
      error.code.startsWith("bad_") &&
      (settings.select || settings.view_as);
    if (!wasMistyped) return <Pending answer={answer} doing="Opening the variable" />;
    const showAll = () => navigate(WHOLE_TENSOR);
    return <Failure error={error} retry={showAll} action="Show the whole variable" />;
  };

  return (
    <div class="viewer">
      <div class="toolbar">
        <Segmented
          label="Show as"
          choices={Object.fromEntries(modes.map(({ id, label }) => [id, label(rank)]))}
          value={mode.id}
          // The grid shows few cells, so it opens at the marked one.
          onChange={(to) => navigate({ mode: to, ...(settings.cell && reset("window")) })}
        />
        {hasPlane && isPair(tensor) && (
          <Segmented
            label="Side"
            choices={{ all: "All", ...SIDE_LABELS }}
            only={["all", ...allSides]}
            value={onlySide ?? "all"}
            onChange={(side) => navigate({ side })}
          />
        )}
        {hasPlane && variable.shape.length > 0 && (
          <>
            <Entry
              class="selection"
              label="Selection"
              hint="A NumPy selection, such as 500:520, :8"
              placeholder={`Select: 10:20${variable.shape.length > 1 ? ", :8" : ""}`}
              value={settings.select}
              onCommit={(select) => navigate({ ...WHOLE_PLANE, select })}
            />
            <Entry
              class="view-as"
              label="View as"
              hint="Another shape with as many values, such as 12, -1, 64"
              placeholder="View as"
              value={settings.view_as}
              onCommit={(view_as) => navigate({ ...WHOLE_TENSOR, view_as })}
            />
          </>
        )}
      </div>
      <div class="toolbar stepping">
        <StepSlider
          {...stepping}
          moveTo={(ref) => ({ ...identity, ...stepping.moveTo(ref), ...pinLimits })}
        />
        {hasPlane && <Exports {...{ tensor, sides, layout }} />}
      </div>
      <TensorScans />
      {content()}
    </div>
  );
}
