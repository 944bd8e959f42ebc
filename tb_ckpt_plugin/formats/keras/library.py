"""What `worker` asks h5py about an open file. Only that process imports this module."""

import contextlib
import struct
from typing import IO, Any

import h5py
import numpy as np

#: The attributes that Keras writes. A long list is split over `layer_names0`, `layer_names1`...
_ATTRIBUTES = (
    *("name", "layer_names", "weight_names"),
    *("keras_version", "backend", "model_config", "training_config"),
)
_GROUP_HEADER, _HEAP_HEADER = struct.Struct("<B15xH14xQ"), struct.Struct("<4s4xQ8xQ")
_SYMBOL_TABLE = 0x11
_MARKS = ("layer_names", "layer_names0", "model_config", "keras_version")


def holds_model(root: Any) -> bool:
    """Whether Keras wrote the file, as opposed to a data set in HDF5."""

    def has_group(name: str) -> bool:
        is_plain = isinstance(root.get(name, getlink=True), h5py.HardLink)
        return is_plain and root.get(name, getclass=True) is h5py.Group

    if any(mark in root.attrs for mark in _MARKS):
        return True
    # `vars` or `layers` alone proves nothing: AnnData files have `layers` too.
    if has_group("vars") and all(name.isdigit() for name in root["vars"]):
        return len(root) > 1 or "name" in root["vars"].attrs
    return has_group("model_weights") or has_group("_layer_checkpoint_dependencies")


def outline(stream: IO[bytes], root: Any, deepest: int, most: int) -> list[dict[str, Any]]:
    """Each object after its parent. It stops once it is past `deepest` levels or `most` objects."""
    found: list[dict[str, Any]] = [{"kind": "group", "attributes": _attributes(root)}]
    waiting, seen = [(0, 1, root.id, _links(root.id))], set()
    while waiting and len(found) <= most:
        parent, depth, group, links = waiting.pop()
        for name, is_hard, address in links:
            if is_hard and address in seen:
                continue
            entry = {"parent": parent, "depth": depth, "name": name}
            try:
                # Even a soft link can pass through an external one.
                child = h5py.h5o.open(group, name) if is_hard else None
                if isinstance(child, h5py.h5g.GroupID):
                    inner = _links(child)
                    if len(inner) > 1 and not any(link[0] in (b"vars", b"0") for link in inner):
                        entry["in_order"] = _sort_as_written(inner, stream, address)
                    waiting.append((len(found), depth + 1, child, inner))
                    entry |= {"kind": "group", "attributes": _attributes(h5py.Group(child))}
                    seen.add(address)
                elif isinstance(child, h5py.h5d.DatasetID):
                    entry |= _dataset(child)
                else:
                    entry["kind"] = "type" if is_hard else "link"
            except Exception as error:
                entry |= {"kind": "damaged", "cause": str(error)}
            found.append(entry)
            if depth > deepest:
                return found
    return found


def _links(group: Any) -> list[tuple[bytes, bool, int]]:
    links = []

    def note(name: bytes, link: Any) -> None:
        if b"/" in name or name == b".":
            raise ValueError("a link has an impossible name")
        links.append((name, link.type == h5py.h5l.TYPE_HARD, link.u))

    group.links.iterate(note, info=True)
    return links


def _sort_as_written(links: list[tuple[bytes, bool, int]], stream: IO[bytes], group: int) -> bool:
    """Sort a list of layers into the model's order, if that can be told.

    HDF5 gives the order of creation only for a file that asked for it, which Keras's do not. But a
    classic group adds each new name to the end of a heap, which its header's first message locates.
    """
    try:
        stream.seek(group)
        version, message, heap = _GROUP_HEADER.unpack(stream.read(_GROUP_HEADER.size))
        stream.seek(heap)
        magic, size, start = _HEAP_HEADER.unpack(stream.read(_HEAP_HEADER.size))
        if (version, message, magic) != (1, _SYMBOL_TABLE, b"HEAP"):
            return False
        stream.seek(start)
        names = dict.fromkeys(stream.read(size).split(b"\0"))
        places = {name: place for place, name in enumerate(names)}
        links[:] = sorted(links, key=lambda link: places[link[0]])
    except (struct.error, KeyError, ValueError, OverflowError):
        return False
    return True


def _dataset(dataset: Any) -> dict[str, Any]:
    settings = dataset.get_create_plist()
    layout = settings.get_layout()
    # Asking a virtual dataset for its shape may already open its sources.
    if layout == h5py.h5d.VIRTUAL or settings.get_external_count():
        return {"kind": "external"}
    stored, stored_bytes = dataset.dtype, dataset.get_storage_size()
    is_text = h5py.check_string_dtype(stored) is not None
    # A float with unusual bits is given an ordinary type, but only the library can convert it.
    is_plain = stored.kind == "V" or dataset.get_type() == h5py.h5t.py_create(stored, True)
    return {
        "kind": "dataset",
        "shape": dataset.shape,
        "type": stored.str if not stored.names and not stored.shape else "V",
        "itemsize": stored.itemsize,
        "is_text": is_text,
        "stored_bytes": stored_bytes,
        "offset": dataset.get_offset() if stored_bytes and is_plain and not is_text else None,
        "chunk": settings.get_chunk() if layout == h5py.h5d.CHUNKED else (),
    }


def _attributes(group: Any) -> dict[str, list[bytes]]:
    found: dict[str, list[bytes]] = {}
    # Attributes only improve names, so damage to them is ignored.
    with contextlib.suppress(Exception):
        for name in sorted(group.attrs, key=lambda name: (len(name), name)):
            if (base := name.rstrip("0123456789")) in _ATTRIBUTES:
                items = np.asarray(group.attrs[name], object).ravel()
                found.setdefault(base, []).extend(
                    item
                    if isinstance(item, bytes)
                    else str(item).encode("utf-8", "surrogateescape")
                    for item in items
                )
    return found


def values(root: Any, key: str, selection: tuple[slice, ...]) -> Any:
    dataset = root[key]
    return np.array(dataset[selection], object if dataset.dtype.kind in "OS" else dataset.dtype.str)
