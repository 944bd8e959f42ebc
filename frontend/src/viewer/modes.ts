/** The viewer's modes. To add one, export a `Mode` from its module and list it here. */
import type { ComponentType } from "preact";
import type { ListedVariable, TensorRef } from "../api/types";
import type { Change } from "../state/settings";
import { VALUES_MODE } from "./grid/ValueGrid";
import { PICTURE_MODE } from "./picture/PictureView";
import { ROWS_MODE } from "./rows/RowsView";
import type { Scene } from "./scene";
import { SPECTRUM_MODE } from "./spectrum/SpectrumView";

export interface TensorProps {
  tensor: TensorRef;
  variable: ListedVariable;
  /** Sent with every change, so that the URL names a variable that was shown only by default. */
  identity: Change;
}

/**
 * `id` is the URL's `mode`, and `rank` is that of the selection. A mode draws either a plane of the
 * selection, and gets the controls for sides, selection and export, or the whole tensor.
 */
export type Mode = {
  id: string;
  label(rank: number): string;
  supports(variable: ListedVariable, rank: number): boolean;
} & ({ OfPlane: ComponentType<{ scene: Scene }> } | { OfTensor: ComponentType<TensorProps> });

/** The first mode that supports a variable is its default. */
export const MODES: Mode[] = [PICTURE_MODE, VALUES_MODE, ROWS_MODE, SPECTRUM_MODE];
