import type { ComponentType } from "preact";
import type { Layout, ViewRef } from "../api/types";
import { formatShape } from "../lib/format";
import { useSettings } from "../state/location";
import type { Change } from "../state/settings";
import { Notice } from "../ui/Notice";
import { AxesControls } from "./AxesControls";
import { cellOfIndex, chooseAxes, makePlane, selectionText } from "./plane";
import type { Scene } from "./scene";

interface Props extends Pick<Scene, "sides" | "limits" | "amend"> {
  view: ViewRef;
  layout: Layout;
  Draw: ComponentType<{ scene: Scene }>;
  navigate(change: Change): void;
}

/** Lays a selection out in two dimensions, and lets a mode draw it. */
export function PlaneView({ view, layout, Draw, navigate, ...shared }: Props) {
  const { down, across, at, window, cell } = useSettings("down", "across", "at", "window", "cell");
  const kept = layout.axes.filter(({ fixed }) => !fixed).map(({ count }) => count);
  if (kept.includes(0)) {
    return (
      <Notice title="No values">
        <p>
          {layout.shape.includes(0) ? "This variable" : "This selection"} is empty: its shape is{" "}
          {formatShape(kept)}.
        </p>
      </Notice>
    );
  }
  const axes = chooseAxes(layout, view.variable, { rows: down ?? [], columns: across ?? [] });
  const plane = makePlane(layout, axes, at ?? cell);
  const scene: Scene = {
    ...shared,
    view: { ...view, select: selectionText(plane.ranges, layout.shape) },
    plane,
    dtype: layout.dtype,
    window,
    marked: cell && cellOfIndex(plane, cell),
  };
  return (
    <>
      <AxesControls name={view.variable} {...{ layout, plane, navigate }} amend={shared.amend} />
      <Draw scene={scene} />
    </>
  );
}
