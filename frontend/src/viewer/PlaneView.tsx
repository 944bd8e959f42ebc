import type { ComponentType } from "preact";
import type { Layout, ViewRef } from "../api/types";
import { formatShape } from "../lib/format";
import { amend, useSettings } from "../state/location";
import type { Change } from "../state/settings";
import { Notice } from "../ui/Notice";
import { AxesControls } from "./AxesControls";
import { cellOfIndex, keptShape, planeFor, selectionText } from "./plane";
import type { Scene } from "./scene";

interface Props extends Pick<Scene, "sides" | "limits"> {
  view: ViewRef;
  layout: Layout;
  Draw: ComponentType<{ scene: Scene }>;
  identity: Change;
}

/** Lays a selection out in two dimensions, and lets a mode draw it. */
export function PlaneView({ view, layout, Draw, identity, ...shared }: Props) {
  const settings = useSettings("down", "across", "at", "window", "cell");
  const { window, cell } = settings;
  const kept = keptShape(layout.axes);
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
  const plane = planeFor(layout, view.variable, settings);
  const scene: Scene = {
    ...shared,
    view: { ...view, select: selectionText(plane.ranges, layout.shape) },
    plane,
    dtype: layout.dtype,
    window,
    marked: cell && cellOfIndex(plane, cell),
    amend: (change) => amend({ ...identity, ...change }),
  };
  return (
    <>
      <AxesControls name={view.variable} {...{ layout, plane, identity }} />
      <Draw scene={scene} />
    </>
  );
}
