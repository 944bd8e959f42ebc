import { useRef } from "preact/hooks";
import { ApiError } from "../api/client";
import { useAnswer } from "../api/queries";
import type { CheckpointRef, Layout, TensorRef, VariableInfo, ViewRef } from "../api/types";
import * as location from "../state/location";
import { showRow, WHOLE_PLANE, WHOLE_TENSOR } from "../state/moves";
import { type Change, reset, type Settings } from "../state/settings";
import { Entry } from "../ui/Entry";
import { Failure, Pending } from "../ui/Notice";
import { type Choice, Segmented } from "../ui/Segmented";
import { Exports } from "./Exports";
import { PlaneView } from "./PlaneView";
import { freeAxes } from "./plane";
import { RowsView } from "./rows/RowsView";
import { StepSlider } from "./StepSlider";
import { isNumeric, isPair, SIDE_LABELS, type Side } from "./sides";
import { useLimits } from "./useLimits";
import "./viewer.css";

export interface Stepping {
  label: string;
  at: CheckpointRef;
  moveTo(ref: CheckpointRef): Change;
}

interface Props {
  tensor: TensorRef;
  variable: VariableInfo;
  /** Sent with every change, so that the URL names a variable that was shown only by default. */
  identity: Change;
  stepping: Stepping;
}

/**
 * The selection and its layout. Both keep their old values until the new layout arrives, so that no
 * request combines one checkpoint with the shape of another.
 */
function useLayout(view: ViewRef) {
  const answer = useAnswer("layout", view);
  const held = useRef<{ view: ViewRef; layout: Layout } | null>(null);
  if (answer.done) held.current = answer.result && { view, layout: answer.result };
  return { answer, laidOut: held.current };
}

function modesFor({ dtype, shape }: VariableInfo, rank: number): Choice<Settings["mode"]>[] {
  const modes: (Choice<Settings["mode"]> | false)[] = [
    isNumeric(dtype) && rank > 0 && { value: "picture", label: rank === 1 ? "Plot" : "Heat map" },
    { value: "values", label: "Values" },
    isNumeric(dtype) && shape.length > 1 && !shape.includes(0) && { value: "rows", label: "Rows" },
  ];
  return modes.filter((mode) => mode !== false);
}

/** Shows the values of a variable, or of a pair as A, B and their difference. */
export function TensorViewer({ tensor, variable, identity, stepping }: Props) {
  const settings = location.useSettings("mode", "select", "view_as", "side", "cell");
  const navigate = (change: Change) => location.navigate({ ...identity, ...change });
  const amend = (change: Change) => location.amend({ ...identity, ...change });

  const { answer, laidOut } = useLayout({
    ...tensor,
    select: settings.select || undefined,
    view_as: settings.view_as || undefined,
  });
  const modes = modesFor(
    variable,
    laidOut ? freeAxes(laidOut.layout).length : variable.shape.length,
  );
  const mode =
    modes.find(({ value }) => value === settings.mode)?.value ?? modes[0]?.value ?? "values";
  const numeric = isNumeric(variable.dtype);
  const allSides: Side[] = isPair(tensor) ? (numeric ? ["a", "b", "delta"] : ["a", "b"]) : ["a"];
  const onlySide = allSides.find((side) => side === settings.side);
  const sides = onlySide ? [onlySide] : allSides;
  const isColoured = numeric && variable.shape.length > 0 && mode !== "rows";
  const { limits, pinLimits } = useLimits(tensor, isColoured ? sides : []);

  const content = () => {
    if (mode === "rows") {
      const toRow = (row: number) => ({ ...identity, ...showRow(row, variable.shape.length) });
      return <RowsView tensor={tensor} toRow={toRow} />;
    }
    if (laidOut) {
      return (
        <PlaneView
          {...laidOut}
          {...{ sides, limits, navigate, amend }}
          asGrid={mode === "values"}
        />
      );
    }
    const { error } = answer;
    const wasMistyped =
      error instanceof ApiError &&
      error.code.startsWith("bad_") &&
      (settings.select || settings.view_as);
    return wasMistyped ? (
      <Failure
        error={error}
        retry={() => navigate(WHOLE_TENSOR)}
        action="Show the whole variable"
      />
    ) : (
      <Pending answer={answer} doing="Opening the variable" />
    );
  };

  return (
    <div class="viewer">
      <div class="toolbar">
        <Segmented
          label="Show as"
          choices={modes}
          value={mode}
          // The grid shows few cells, so it opens at the marked one.
          onChange={(to) => navigate({ mode: to, ...(settings.cell && reset("window")) })}
        />
        {mode !== "rows" && isPair(tensor) && (
          <Segmented<Settings["side"]>
            label="Side"
            choices={[
              { value: "all", label: "All" },
              ...allSides.map((side) => ({ value: side, label: SIDE_LABELS[side] })),
            ]}
            value={onlySide ?? "all"}
            onChange={(side) => navigate({ side })}
          />
        )}
        {mode !== "rows" && variable.shape.length > 0 && (
          <>
            <Entry
              class="selection"
              label="Selection"
              hint="A NumPy selection, such as 500:520, :8"
              placeholder={`Select, e.g. 10:20${variable.shape.length > 1 ? ", :8" : ""}`}
              value={settings.select}
              onCommit={(select) => navigate({ ...WHOLE_PLANE, select })}
            />
            <Entry
              class="view-as"
              label="View as"
              hint="Another shape with as many values, such as 12, -1, 64"
              placeholder="View as…"
              value={settings.view_as}
              onCommit={(view_as) => navigate({ ...WHOLE_TENSOR, view_as })}
            />
          </>
        )}
      </div>
      <div class="toolbar stepping">
        <StepSlider
          label={stepping.label}
          at={stepping.at}
          onChange={(to) => amend({ ...stepping.moveTo(to), ...pinLimits })}
        />
        {mode !== "rows" && laidOut && <Exports {...laidOut} sides={sides} />}
      </div>
      {content()}
    </div>
  );
}
