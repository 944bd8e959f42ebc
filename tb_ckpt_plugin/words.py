"""Formats counts and lists for use in a sentence."""

from collections.abc import Sequence


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def percent(share: float) -> str:
    return f"{100 * share:,.0f} %" if share >= 0.1 else f"{100 * share:.2g} %"


def listed(items: Sequence[str], most: int = 3) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    shown = (
        list(items)
        if len(items) <= most
        else [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    )
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))
