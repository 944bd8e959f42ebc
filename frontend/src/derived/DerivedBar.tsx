import { sum } from "d3-array";
import type { CheckpointRef, CopyInfo, Derivations } from "../api/types";
import { useRuns } from "../catalog/context";
import { inRun } from "../catalog/runs";
import { letterOf } from "../compare/lineup";
import type { TextPair } from "../state/codecs";
import { Link } from "../state/Link";
import { navigate, useSettings } from "../state/location";
import { compare, showVariable } from "../state/moves";
import { reset } from "../state/settings";
import { Select } from "../ui/Select";
import { recipeOf } from "./recipes";
import type { Derived } from "./useDerived";
import "./derived.css";

type Side = Derivations["sides"][number];

/** What is stored, and the label of the switch that derives weights from it. */
const KINDS: Record<NonNullable<Side["kind"]>, [stored: string, action: string]> = {
  adapter: ["a LoRA adapter's factors", "Merge"],
  quantized: ["quantised weights", "Dequantise"],
  reparametrized: ["pruned or normalised weights, as two tensors each", "Show the weights"],
};

/** The lines of a long lineup are cut to this many. */
const SIDES_SHOWN = 3;
/** With more checkpoints than this, only the newest of each run is offered as a base. */
const BASES_LISTED = 500;

function BaseSelect() {
  const { base } = useSettings("base");
  const runs = [...useRuns().values()];
  const isShort = sum(runs, ({ checkpoints }) => checkpoints.length) <= BASES_LISTED;
  const listed = runs.flatMap(({ name: run, checkpoints, newest }) =>
    checkpoints
      .filter(({ name }) => isShort || name === newest || (run === base?.[0] && name === base[1]))
      .map(({ name }): TextPair => [run, name]),
  );
  return (
    <Select
      label="Base"
      options={[null, ...listed]}
      describe={(option) => (option ? inRun(...option) : "automatic")}
      isChosen={(option) => JSON.stringify(option) === JSON.stringify(base)}
      onChange={(option) => navigate({ base: option })}
    />
  );
}

function CopyLink({ at, copy }: { at: CheckpointRef; copy: CopyInfo }) {
  return (
    <Link to={{ ...compare(at, at, null), scopes: [copy.of, copy.name], derive: "auto" }}>
      Compare {copy.name} with {copy.of || "the model"}
    </Link>
  );
}

function Sentences({ sides, isOn }: { sides: Side[]; isOn: boolean }) {
  const lines = sides.flatMap(({ kind, notes }, position) => {
    const text = isOn ? notes.join(" ") : kind && `Shown as stored: ${KINDS[kind][0]}.`;
    return text ? { text, letter: sides.length > 1 && letterOf(position, sides.length) } : [];
  });
  return (
    <div>
      {lines.slice(0, SIDES_SHOWN).map(({ text, letter }) => (
        <p key={letter}>
          {letter && <b>{letter}: </b>}
          {text}
        </p>
      ))}
      {lines.length > SIDES_SHOWN && <p>And {lines.length - SIDES_SHOWN} more.</p>}
    </div>
  );
}

/** Says what was done to the stored values, or what could be, with the switch between the two. */
export function DerivedBar({ derived: { refs, offer, isOn, error } }: { derived: Derived }) {
  const { view } = useSettings("view");
  const [at] = refs ?? [];
  if (error) return <p class="derived field-error">Shown as stored: {error.message}</p>;
  if (!offer || !at) return null;
  const { sides, problem } = offer;
  const kind = sides.find((side) => side.kind)?.kind;
  const copies = view === "inspect" ? offer.copies : [];
  if (!kind && !isOn && !problem && copies.length === 0) return null;

  const recipes = sides.map(({ derive }) => recipeOf(derive));
  const isChange = recipes.some(({ merge }) => merge === "change");
  // Between adapters and in History, only DoRA uses a base.
  const usesBase = problem || !isChange || view === "inspect" || recipes.some(({ base }) => base);
  const hasAdapter = sides.some((side) => side.kind === "adapter");
  const leave = { ...showVariable(null), ...reset("pairs") };
  return (
    <section class={isOn ? "derived on" : "derived"} aria-label="Derived weights">
      {kind || isOn ? <Sentences {...{ sides, isOn }} /> : null}
      {copies.length > 0 && <p>This file holds more than one copy of the model.</p>}
      {problem && <p class="field-error">{problem.message}</p>}
      {copies.map((copy) => (
        <CopyLink key={copy.name} at={{ run: at.run, checkpoint: at.checkpoint }} copy={copy} />
      ))}
      {hasAdapter && usesBase && (isOn || problem) && <BaseSelect />}
      {isOn || (problem && !kind) ? (
        <Link to={{ ...leave, derive: "off", scopes: null }}>Show as stored</Link>
      ) : (
        kind &&
        !problem && (
          <Link to={{ ...leave, derive: "on" }}>
            {isChange ? "Show the change to the weights" : KINDS[kind][1]}
          </Link>
        )
      )}
    </section>
  );
}
