import type { ComponentChildren } from "preact";
import { navigate, useSettings } from "../state/location";
import { showVariable } from "../state/moves";
import "./model.css";

/** A link without a variable shows the model, unless it has set up the viewer for a tensor. */
export function useShowsModel(): boolean {
  const { mode, ...place } = useSettings(
    "mode",
    "variable",
    "select",
    "view_as",
    "cell",
    "window",
    "at",
  );
  return mode === "picture" && Object.values(place).every((value) => !value?.length);
}

interface Props {
  isChosen: boolean;
  /** The model's figure. */
  children?: ComponentChildren;
}

/** Stands above the table of variables, and leads back from one of them to the whole model. */
export function ModelRow({ isChosen, children }: Props) {
  return (
    <button
      type="button"
      class="model-row"
      aria-pressed={isChosen}
      onClick={() => navigate(showVariable(null))}
    >
      <b>Whole model</b> {children}
    </button>
  );
}
