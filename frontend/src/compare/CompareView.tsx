import { greatest } from "d3-array";
import { useMemo } from "preact/hooks";
import { isHeld } from "../api/queries";
import type { CheckpointRef } from "../api/types";
import { ViewBar } from "../app/ViewBar";
import { useRuns } from "../catalog/context";
import { DerivedBar } from "../derived/DerivedBar";
import { isDequantized } from "../derived/recipes";
import { useDerived } from "../derived/useDerived";
import { ModelPanel } from "../model/ModelPanel";
import { useShowsModel } from "../model/ModelRow";
import { SettingsTable } from "../model/SettingsTable";
import { ScanBar } from "../scans/ScanBar";
import { ScopeForm, ScopeNote } from "../scans/ScopeForm";
import { Link } from "../state/Link";
import { navigate, useSettings } from "../state/location";
import { ShowSwitch } from "../sweep/ShowSwitch";
import { RoleFilter } from "../table/RoleFilter";
import { Notice } from "../ui/Notice";
import { Progress } from "../ui/Progress";
import { Split } from "../ui/Split";
import { Verdict } from "../ui/Verdict";
import { Letter } from "./Letter";
import { LineDetail } from "./LineDetail";
import { columnTitles, LineupBar } from "./LineupBar";
import { activeColumn } from "./lineup";
import { NoComparison } from "./NoComparison";
import { PairTable } from "./PairTable";
import { defaultPairRank, findLine, LINE_NAMING, type Line } from "./pairs";
import { compareRequest, OPTION_KEYS } from "./request";
import { TableActions } from "./TableActions";
import { useLines } from "./useLines";
import "./compare.css";

export function CompareView({ lineup: wanted }: { lineup: CheckpointRef[] }) {
  const runs = useRuns();
  const settings = useSettings("variable", "named_in", "column");
  const options = useSettings("role", ...OPTION_KEYS);
  const column = activeColumn(wanted, settings.column);
  const derived = useDerived(wanted);
  const sides = derived.refs ?? [];
  const { lineup, lines, results, answers, isStale } = useLines(sides, column, options);
  const [answer, comparison] = [answers[column], results[column]];
  const isMeasured = Boolean(comparison?.verdict);

  const named = useMemo(
    () => findLine(lines, column, settings.variable, settings.named_in),
    [lines, column, settings.variable, settings.named_in],
  );
  const fallback = useMemo(
    () => (isMeasured ? greatest(lines, ({ rows }: Line) => defaultPairRank(rows[column])) : null),
    [lines, column, isMeasured],
  );
  const showsModel = useShowsModel() && lines.length > 1;
  const selected = showsModel ? null : (named ?? fallback ?? null);

  const waiting = answer?.error
    ? "No comparison"
    : isHeld(answer)
      ? "Not compared yet"
      : "Comparing…";
  const table = answer && (
    <>
      <Verdict
        text={comparison?.verdict ?? comparison?.quick_look ?? waiting}
        isStale={isStale && !!comparison}
      >
        {lineup.length > 2 && <Letter position={column + 1} count={lineup.length} />}
      </Verdict>
      <ScanBar subject="Comparing every value" of={answers} hasQuickLook>
        <ScopeForm scope={{ within: options.within }} onChange={navigate} />
      </ScanBar>
      <ScopeNote scope={{ within: options.within }} onChange={navigate} />
      {isMeasured && lines.length > 0 && !comparison?.rows.some(({ a, b }) => a && b) && (
        <p class="banner">Nothing pairs up. Choose another A or B, or see Options.</p>
      )}
      {comparison?.set_aside?.map((message) => (
        <p key={message} class="banner">
          {message}
        </p>
      ))}
      <PairTable
        {...{ lines, results, answers, column, selected }}
        showsNoise={sides.some(isDequantized)}
        titles={columnTitles(runs, lineup.slice(1))}
        filters={
          <>
            <ShowSwitch lineup={wanted} value="variables" />
            <RoleFilter value={options.role} />
          </>
        }
        actions={<TableActions {...{ sides, column, options, answer }} />}
      />
    </>
  );

  const detail = () => {
    if (!results.some(Boolean)) return null;
    if (answer && !comparison) return <NoComparison answer={answer} />;
    const [a, b] = [lineup[0], lineup[column + 1]];
    if (showsModel && isHeld(answer))
      return (
        <Notice title="The whole model is shown once every value is read">
          <p>Choose a variable to see A, B and their difference now.</p>
        </Notice>
      );
    if (showsModel && a && b && comparison)
      return (
        <ModelPanel
          route="model_change"
          request={compareRequest(a, b, options)}
          isReady={isMeasured}
        >
          <SettingsTable table={comparison} />
        </ModelPanel>
      );
    if (!selected)
      return (
        lines.length > 0 && <Notice title="Choose a variable to see A, B and their difference" />
      );
    return (
      <>
        {!named && settings.variable !== null && (
          <p class="banner">
            “{settings.variable}” is not in this table.{" "}
            {options.role !== "all" && <Link to={{ role: "all" }}>Compare all variables</Link>}
          </p>
        )}
        <LineDetail
          key={LINE_NAMING.idOf(selected)}
          line={selected}
          {...{ lineup, wanted, column }}
        />
      </>
    );
  };

  return (
    <>
      <ViewBar>
        <LineupBar lineup={wanted} column={column} />
      </ViewBar>
      <DerivedBar derived={derived} />
      <div class="view" aria-busy={!derived.refs}>
        <Progress label="Comparing" of={answers} />
        {table ? (
          <Split left={table} right={detail()} />
        ) : (
          derived.refs && (
            <Notice title="It takes two checkpoints to compare">
              <p>Choose another on the left, or reload once training has saved the next.</p>
            </Notice>
          )
        )}
      </div>
    </>
  );
}
