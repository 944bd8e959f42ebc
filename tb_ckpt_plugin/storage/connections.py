"""Reaches the fsspec file system of a URL, and evens out how the backends differ."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import fsspec

from tb_ckpt_plugin.errors import CheckpointError, Unsupported
from tb_ckpt_plugin.storage.backend import File, explained

#: What fsspec says about one file or folder.
Info = dict[str, Any]

#: These go on serving a file's old bytes after it is replaced, so they are left out of a chain.
_CACHES = re.compile(r"^((simple|file|block)cache::|cached::)+")


class Traits(NamedTuple):
    package: str | None = None
    #: Its `find` lists many folders in one request, and raises if it is refused.
    lists_flat: bool = False
    #: Arguments that get past a cache of the backend's own.
    listing: Mapping[str, Any] = {}
    info: Mapping[str, Any] = {}
    #: It reads a range through a file object, which would fetch megabytes ahead.
    reads_ahead: bool = False


_TRAITS = {
    **dict.fromkeys(("s3", "s3a"), Traits("s3fs")),
    **dict.fromkeys(("gs", "gcs"), Traits("gcsfs", lists_flat=True)),
    **dict.fromkeys(("az", "abfs", "abfss"), Traits("adlfs", lists_flat=True)),
    **dict.fromkeys(("http", "https"), Traits("aiohttp")),
    # Without `expand_info`, a refreshed answer lacks the file's hash.
    "hf": Traits(
        "huggingface_hub",
        listing={"refresh": True},
        info={"refresh": True, "expand_info": True},
        reads_ahead=True,
    ),
}


def scheme_of(url: str) -> str:
    return _CACHES.sub("", url).partition(":")[0]


def traits_of(url: str) -> Traits:
    return _TRAITS.get(scheme_of(url), Traits())


@contextmanager
def connected(url: str) -> Iterator[tuple[Any, str]]:
    """The file system and the path in it. Whatever fails in the block is a `CheckpointError`."""
    try:
        # fsspec's own cache of listings never expires, and would hide new checkpoints.
        filesystem, path = fsspec.core.url_to_fs(_CACHES.sub("", url), use_listings_cache=False)
    except ImportError as error:
        package = traits_of(url).package
        advice = f"pip install {package}" if package else error
        raise Unsupported(f"reading {scheme_of(url)}:// needs another package: {advice}") from None
    except ValueError as error:
        raise Unsupported(f"{url}: {error}") from None
    try:
        with explained(url):
            yield filesystem, path
    except CheckpointError:
        raise
    except Exception as error:  # Each backend has exceptions of its own.
        raise CheckpointError(f"{url}: {error or type(error).__name__}") from error


def as_file(url: str, info: Info) -> File:
    def first(*keys: str) -> Any:
        return next((info[key] for key in keys if info.get(key)), None)

    when = first("LastModified", "mtime", "last_modified", "created")
    if header := info.get("Last-Modified"):
        with suppress(ValueError):
            when = parsedate_to_datetime(header)
    # Whole seconds, since S3 is more exact in a listing than for a single file.
    seconds = when.timestamp() if isinstance(when, datetime) else when
    modified = int(seconds) * 10**9 if isinstance(seconds, int | float) else 0
    tag = first("ETag", "generation", "etag", "md5Hash", "blob_id", "xet_hash") or seconds or ""
    # Azure quotes the etag of a single file, and not those in a listing.
    return File(url, int(info["size"] or 0), modified, str(tag).strip('"'))
