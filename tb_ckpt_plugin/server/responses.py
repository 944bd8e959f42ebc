"""Turns answers and errors into HTTP."""

import re
import struct
from typing import NamedTuple

import numpy as np
from tensorboard.backend import http_util
from werkzeug import Request, Response

from tb_ckpt_plugin.analysis.tensor.pictures import Picture
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model.text import Record, to_json
from tb_ckpt_plugin.questions.common import Failure, Problem
from tb_ckpt_plugin.workspace.jobs import Slow

_STATUSES = {
    "bad_request": 400,
    "bad_selection": 400,
    "not_found": 404,
    "being_written": 409,
    "changed": 409,
    "gone": 410,
    "too_large": 413,
}
_UNPROCESSABLE = 422
#: Spelled out, because Windows lets any program change what `mimetypes` says of a suffix.
_TYPES = {
    "json": "application/json",
    "csv": "text/csv",
    "js": "text/javascript",
    "css": "text/css",
    "txt": "text/plain",
}


class Download(NamedTuple):
    """Bytes as they are. With a `stem`, the browser saves them as a file."""

    body: bytes
    stem: str | None
    suffix: str
    status: int = 200
    is_gzipped: bool = False


class PictureHeader(Record, frozen=True):
    """A picture is a little-endian uint32 n, n bytes of JSON with a `Slow` of this, and three
    row-major arrays: the lowest and highest finite value as float32, and uint8 flags (1 NaN,
    2 +Inf, 4 -Inf). Values are to be multiplied by `scale`. A sample shows one cell of each bin."""

    height: int
    width: int
    scale: float
    sampled: bool


def send(request: Request, answer: object, status: int = 200) -> Response:
    if not isinstance(answer, Download):
        is_partial = isinstance(answer, Slow) and not answer.done
        answer = Download(to_json(answer), None, "json", 202 if is_partial else status)
    content_type = _TYPES.get(answer.suffix, "application/octet-stream")
    encoding = "gzip" if answer.is_gzipped else None
    response: Response = http_util.Respond(
        request, answer.body, content_type, code=answer.status, content_encoding=encoding
    )
    if answer.stem is not None:
        safe = re.sub(r"[^A-Za-z0-9_-]+", "_", answer.stem).strip("_-")[-120:] or "checkpoint"
        response.headers["Content-Disposition"] = f'attachment; filename="{safe}.{answer.suffix}"'
    return response


def failure(request: Request, error: CheckpointError, status: int | None = None) -> Response:
    status = status or _STATUSES.get(error.code, _UNPROCESSABLE)
    return send(request, Failure(Problem.of(error)), status)


def picture(answer: Slow[Picture]) -> Download:
    header, arrays = None, []
    if pooled := answer.result:
        largest = float(np.fmax.reduce(np.fmax(-pooled.low, pooled.high), axis=None, initial=0))
        scale = 1.0 if not largest or 1e-30 < largest < 1e38 else largest
        height, width = pooled.low.shape
        header = PictureHeader(height, width, scale, not answer.done)
        arrays = [(values / scale).astype("<f4") for values in (pooled.low, pooled.high)]
        arrays.append(pooled.flags)
    head = to_json(answer.map(lambda _: header))
    head += b" " * (-len(head) % 4)
    body = b"".join([struct.pack("<I", len(head)), head, *(array.tobytes() for array in arrays)])
    return Download(body, None, "bin", 200 if answer.done else 202)
