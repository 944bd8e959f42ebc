import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { plural } from "../lib/format";
import { Name } from "../ui/Name";
import { type Column, cellClass } from "./columns";
import type { TreeNode, TreeRow } from "./tree";
import { indentOf } from "./widths";

interface Props<T> {
  domId: string;
  row: TreeRow<T>;
  index: number;
  start: number;
  columns: Column<T>[];
  fullName: string;
  badges: ComponentChildren;
  isTree: boolean;
  isSelected: boolean;
  hasCursor: boolean;
  onActivate(): void;
  onToggle(): void;
}

function Cell<T>({ node, column }: { node: TreeNode<T>; column: Column<T> }) {
  // Memoised, because a roll-up may cover 100,000 variables and scrolling renders every row.
  const content = useMemo(
    () => (node.item === null ? column.rollUp?.(node.items, node.scope) : column.cell(node.item)),
    [node, column],
  );
  return (
    <div role="gridcell" class={cellClass(column)}>
      {content}
    </div>
  );
}

export function TableRow<T>(props: Props<T>) {
  const { node, depth, open } = props.row;
  const isScope = node.item === null;
  return (
    <div
      id={props.domId}
      role="row"
      class={`table-row${isScope ? " scope" : ""}${props.hasCursor ? " cursor" : ""}`}
      aria-rowindex={props.index + 2}
      aria-level={depth + 1}
      aria-expanded={open}
      aria-selected={props.isSelected}
      style={{ top: `${props.start}px` }}
      onClick={({ target, currentTarget }) => {
        props.onActivate();
        const cells = [...currentTarget.children].slice(1);
        const column = props.columns[cells.findIndex((cell) => cell.contains(target as Node))];
        if (!isScope) column?.onClick?.();
      }}
    >
      <div
        role="rowheader"
        aria-label={props.fullName}
        title={props.fullName}
        style={{ paddingLeft: `${indentOf(depth)}px` }}
      >
        {props.isTree && (
          <span class="twisty">{isScope && <span class={open ? "caret" : "caret closed"} />}</span>
        )}
        <Name text={node.label} />
        {!isScope && open !== undefined && (
          <button
            type="button"
            class="chip"
            tabIndex={-1}
            onClick={(event) => {
              event.stopPropagation();
              props.onToggle();
            }}
          >
            {open ? "−" : "+"}
            {plural(node.children.length, "slot")}
          </button>
        )}
        {props.badges}
      </div>
      {props.columns.map((column) => (
        <Cell key={column.id} node={node} column={column} />
      ))}
    </div>
  );
}
