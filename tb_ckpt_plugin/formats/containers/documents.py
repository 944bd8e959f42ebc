"""The JSON that formats keep beside their tensors."""

import json
from collections import Counter
from typing import Any

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import Damaged, TooLarge
from tb_ckpt_plugin.formats.containers.members import Member


class _Repeated(ValueError):
    pass


def read_object(member: Member) -> dict[str, Any]:
    return parse_object(member.read(limits.HEADER_BYTES), member.label)


def parse_object(data: bytes, where: str, *, unique_keys: bool = False) -> dict[str, Any]:
    """`data` as a JSON object. `where` names the file."""
    parsed = parse(data, where, unique_keys=unique_keys)
    if not isinstance(parsed, dict):
        raise Damaged(f"{where} holds JSON that is not an object")
    return parsed


def parse(data: bytes, where: str, *, unique_keys: bool = False) -> Any:
    # A value can take one byte of text and eighty of memory.
    values = sum(map(data.count, b",[{"))
    limits.require(values, limits.JSON_VALUES, f"{where}: the number of values in its JSON")
    try:
        return json.loads(data, object_pairs_hook=_without_repeats if unique_keys else None)
    except RecursionError:
        raise TooLarge(f"{where}: its JSON is nested too deeply") from None
    except _Repeated as error:
        raise Damaged(f"{where} lists {error} twice") from None
    except ValueError as error:
        raise Damaged(f"{where} holds malformed JSON: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise _Repeated(ascii(key))
    return found


def object_at(document: object, *keys: str) -> dict[str, Any]:
    """The object under `keys`, or an empty one if the document has another form."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def valid_text(text: str) -> str:
    """JSON and pickles can hold half a surrogate pair, which no encoder takes."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()
