/** Decides whether a view shows the stored tensors, or the weights that they stand for. */

import { useAnswer, useHeld } from "../api/queries";
import type { CheckpointRef, Derivations } from "../api/types";
import { useStable } from "../lib/hooks";
import { usePinned, useSettings } from "../state/location";
import { toPair } from "../state/moves";
import type { DerivedRef } from "./recipes";

export interface Derived {
  /** The checkpoints as requests name them. Null until it is known how to name them. */
  refs: DerivedRef[] | null;
  /** What could be derived. */
  offer: Derivations | null;
  isOn: boolean;
  /** Why the derived weights that were asked for are not shown. */
  error: Error | null;
}

export function useDerived(stored: CheckpointRef[]): Derived {
  const settings = useSettings("view", "derive", "base", "scopes", "variable");
  const { view, derive, base } = settings;
  const hasScopes = view === "compare" && stored.length === 2 && stored[0]?.run === stored[1]?.run;
  const request = {
    base: base ? [base] : [],
    scopes: (hasScopes && settings.scopes) || [],
    for_history: view === "history",
  };
  const checkpoints = stored.map(toPair);
  const answer = useAnswer("derivations", { ...request, checkpoints }, stored.length > 0);

  // The saves of one run are derived alike, so a slider need not wait for each answer.
  const subject = JSON.stringify([stored.map(({ run }) => run), request]);
  const offer = useHeld(answer, subject).result;

  // A link that names a variable and makes no choice means the stored variable.
  const hasDefault = view === "compare" || (view === "history" && settings.variable === null);
  const isWanted = derive === "on" || (derive === "auto" && hasDefault);
  const isOn =
    isWanted &&
    offer !== null &&
    (derive === "on" || offer.is_default) &&
    offer.sides.some((side) => side.derive);
  usePinned(isOn && derive === "auto" && view === "history" ? { derive: "on" } : null);

  const isWaiting = isWanted && stored.length > 0 && !offer && !answer.done;
  const named = stored.map((ref, position) => {
    const recipe = isOn && offer.sides[position]?.derive;
    return recipe ? { ...ref, derive: recipe } : ref;
  });
  const refs = useStable(named);
  return {
    refs: isWaiting ? null : refs,
    offer,
    isOn,
    error: derive === "on" ? answer.error : null,
  };
}
