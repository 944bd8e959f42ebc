"""Lets lists of results show as flat tables, in Jupyter and in pandas, without importing either."""

import dataclasses
import html
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

C = TypeVar("C", bound=type)

_SHOWN_ROWS = 60


def tabular(*columns: str) -> Callable[[C], C]:
    """Names the attributes that make a table's row, which `pandas.DataFrame` then uses too.

    pandas takes its columns from the fields of a dataclass, and has no other hook for objects that
    cannot be mappings. So the class is given the field list of one.
    """

    def declare(kind: C) -> C:
        row = dataclasses.make_dataclass(kind.__name__, columns)
        setattr(kind, "__dataclass_fields__", vars(row)["__dataclass_fields__"])  # noqa: B010
        return kind

    return declare


def html_of(caption: str, items: Sequence[Any]) -> str:
    """A table of `tabular` items."""
    names = [field.name for field in dataclasses.fields(items[0])] if items else []
    rows = ([getattr(item, name) for name in names] for item in items)
    return html_table(caption, names, rows, len(items))


def html_table(caption: str, header: Sequence[object], rows: Iterable[Any], count: int) -> str:
    """Shows the first of `count` rows."""
    lines = [_line("th", header), *(_line("td", r) for r in itertools.islice(rows, _SHOWN_ROWS))]
    more = f"<p>and {count - _SHOWN_ROWS:,} more</p>" if count > _SHOWN_ROWS else ""
    # These classes keep MathJax from reading the dollars in a name as a formula.
    body = f"<p>{html.escape(caption)}</p><table>{''.join(lines)}</table>{more}"
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _line(tag: str, cells: Iterable[object]) -> str:
    texts = (f"{c:.4g}" if isinstance(c, float) else "" if c is None else str(c) for c in cells)
    return f"<tr>{''.join(f'<{tag}>{html.escape(text)}</{tag}>' for text in texts)}</tr>"
