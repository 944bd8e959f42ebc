import { sum } from "d3-array";
import type { ComponentChildren } from "preact";
import { useEffect, useId, useMemo, useState } from "preact/hooks";
import { setOnScreen } from "../api/efforts";
import { useSize } from "../lib/hooks";
import { clamp } from "../lib/numbers";
import type { Store } from "../lib/store";
import { useVirtualRows } from "../lib/useVirtualRows";
import { amend, navigate, useSettings } from "../state/location";
import type { Change } from "../state/settings";
import type { Column } from "./columns";
import { HeaderCell } from "./HeaderCell";
import { TableRow } from "./TableRow";
import { leafId, type Naming, type TreeRow } from "./tree";
import { type TableState, useTreeRows } from "./useTreeRows";
import { fitColumns, wantedNameWidth } from "./widths";
import "./table.css";

/** Kept free for a scrollbar, which may come and go. */
const SCROLLBAR_PX = 10;

interface Props<T> {
  items: T[];
  /** `naming` and the columns' `rank` should keep their identity, or the tree is built again. */
  naming: Naming<T>;
  columns: Column<T>[];
  tableState: Store<TableState>;
  selected: T | null;
  select(item: T): Change;
  /** Shown after a variable's name. */
  badges?(item: T): ComponentChildren;
  /** Shown in place of rows when there are none. */
  empty: ComponentChildren;
  /** Handles a key pressed on a variable before the table does. Returns true if it used it. */
  onKey?(key: string, item: T): boolean;
  rowHeight?: number;
  headerHeight?: number;
}

/** The table of variables that all views share. Only visible rows are rendered. */
export function VariableTable<T>(props: Props<T>) {
  const { items, naming, select, rowHeight = 28, headerHeight = 30 } = props;
  const selected = props.selected && leafId(props.selected, naming);
  const tree = useTreeRows(items, naming, props.columns, props.tableState, props.selected);
  const { rows } = tree;
  const { scroller, virtualizer, reveal } = useVirtualRows(rows.length, rowHeight, headerHeight);
  const [frame, { width, height }] = useSize();
  // The name width never shrinks, so that columns stay put while the user searches or folds.
  const widest = useMemo(() => ({ name: 0 }), [naming, tree.isTree]);
  widest.name = Math.max(
    widest.name,
    useMemo(() => wantedNameWidth(rows), [rows]),
  );
  const { columns, nameWidth } = fitColumns(props.columns, widest.name, width - SCROLLBAR_PX);
  const domId = useId();

  const [cursorId, setCursorId] = useState(selected);
  const cursor = useMemo(
    () => rows.findIndex(({ node }) => node.id === cursorId),
    [rows, cursorId],
  );
  useEffect(() => setCursorId(selected), [selected]);
  // The table scrolls when the user chooses a row, not for a default or when rows change.
  const isChosen = useSettings("variable").variable !== null || cursorId !== selected;
  useEffect(() => {
    if (isChosen && cursor >= 0 && height > 0) reveal(cursor);
  }, [cursorId, height > 0]);

  const activeId = columns.find(({ isActive }) => isActive)?.id;
  useEffect(() => {
    const header = scroller.current?.querySelector(".table-header > .active");
    header?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [activeId, width]);

  const activate = ({ node, open }: TreeRow<T>) => {
    setCursorId(node.id);
    if (node.item === null) tree.setOpen(node.id, !open);
    else if (node.id !== selected) navigate(select(node.item));
  };

  const handleKey = (key: string): boolean => {
    const page = Math.floor((height - headerHeight) / rowHeight);
    const moves: Record<string, number> = {
      ArrowUp: -1,
      ArrowDown: 1,
      PageUp: -page,
      PageDown: page,
      Home: -rows.length,
      End: rows.length,
    };
    const move = moves[key];
    const row = rows[move === undefined ? cursor : clamp(cursor + move, 0, rows.length - 1)];
    if (!row) return false;
    const { id, item } = row.node;
    if (move !== undefined) {
      setCursorId(id);
      if (item !== null && id !== selected) amend(select(item));
    } else if (item !== null && props.onKey?.(key, item)) return true;
    else if (key === "ArrowLeft" || key === "ArrowRight") tree.setOpen(id, key === "ArrowRight");
    else if (key === "Enter" || key === " ") activate(row);
    else return false;
    return true;
  };

  const shown = virtualizer.getVirtualItems();
  useEffect(() => {
    const visible = shown.flatMap(({ index }) => rows[index]?.node.item ?? []) as T[];
    setOnScreen(visible.map(naming.nameOf));
  });
  const tracks = columns.map((c) =>
    c.grows ? `minmax(${c.width}px, ${c.grows}fr)` : `${c.width}px`,
  );
  return (
    <div class="table-frame" ref={frame}>
      <div
        ref={scroller}
        class="table"
        style={{ scrollPaddingLeft: `${nameWidth}px` }}
        role="treegrid"
        aria-label="Variables"
        aria-rowcount={rows.length + 1}
        aria-activedescendant={
          shown.some(({ index }) => index === cursor) ? `${domId}-${cursor}` : undefined
        }
        tabIndex={0}
        onKeyDown={(event) => {
          const isOurs = event.target === event.currentTarget && !event.altKey && !event.metaKey;
          if (isOurs && handleKey(event.key)) event.preventDefault();
        }}
      >
        <div
          role="rowgroup"
          style={{
            "--tracks": `minmax(${nameWidth}px, 1fr) ${tracks.join(" ")}`,
            "--row-height": `${rowHeight}px`,
            minWidth: `${nameWidth + sum(columns, (column) => column.width)}px`,
            height: `${virtualizer.getTotalSize()}px`,
          }}
        >
          <div
            role="row"
            class="table-header"
            aria-rowindex={1}
            style={{ height: `${headerHeight}px` }}
          >
            <HeaderCell id="name" title="Variable" sorting={tree.sorting} onSort={tree.sortBy}>
              <button
                type="button"
                class="chip"
                aria-pressed={tree.isTree}
                title="Group the variables by scope"
                onClick={tree.toggleTree}
              >
                scopes
              </button>
              {tree.isTree && (
                <button
                  type="button"
                  class="chip"
                  aria-label={tree.scopesOpen ? "Collapse all" : "Expand all"}
                  title={tree.scopesOpen ? "Collapse all" : "Expand all"}
                  onClick={() => tree.setAllOpen(!tree.scopesOpen)}
                >
                  {tree.scopesOpen ? "−" : "+"}
                </button>
              )}
            </HeaderCell>
            {columns.map(({ id, title, numeric, isActive, rank }) => (
              <HeaderCell
                key={id}
                {...{ id, title, numeric, isActive }}
                sorting={tree.sorting}
                onSort={rank && tree.sortBy}
              />
            ))}
          </div>
          {shown.map(({ index, start }) => {
            const row = rows[index] as TreeRow<T>;
            const { id, item } = row.node;
            return (
              <TableRow
                key={id}
                domId={`${domId}-${index}`}
                {...{ row, index, start, columns }}
                fullName={item === null ? row.node.label : naming.nameOf(item)}
                badges={item === null ? null : props.badges?.(item)}
                isTree={tree.isTree}
                isSelected={id === selected}
                hasCursor={index === cursor}
                onActivate={() => activate(row)}
                onToggle={() => tree.setOpen(id, !row.open)}
              />
            );
          })}
        </div>
      </div>
      {rows.length === 0 && (
        <div class="table-empty" style={{ top: `${headerHeight}px` }}>
          {props.empty}
        </div>
      )}
    </div>
  );
}
