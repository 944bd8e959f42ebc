"""Turns results and errors into HTTP."""

import re
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from tensorboard.backend import http_util
from werkzeug import Request, Response

from tb_ckpt_plugin.analysis.tensor.pictures import Picture
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.model import names, text
from tb_ckpt_plugin.workspace.jobs import Outcome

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
BINARY = "application/octet-stream"


def send(request: Request, body: bytes, content_type: str, status: int = 200) -> Response:
    response: Response = http_util.Respond(request, body, content_type, code=status)
    return response


def _encode(value: Any) -> bytes:
    return text.to_json(value)


def as_json(request: Request, value: Any, status: int = 200) -> Response:
    return send(request, _encode(value), "application/json", status)


def failure(request: Request, error: CheckpointError, status: int | None = None) -> Response:
    body = {"error": {"code": error.code, "message": names.printable(str(error))}}
    return as_json(request, body, status or _STATUSES.get(error.code, _UNPROCESSABLE))


def _envelope(outcome: Outcome, encode: Callable[[Any], Any]) -> dict[str, Any]:
    result = None if outcome.result is None else encode(outcome.result)
    return {"done": outcome.done, "progress": outcome.progress, "result": result}


def slow(
    request: Request, outcome: Outcome, encode: Callable[[Any], Any] = lambda r: r
) -> Response:
    return as_json(request, _envelope(outcome, encode), 200 if outcome.done else 202)


def picture(request: Request, outcome: Outcome) -> Response:
    """A JSON header and three arrays, as frontend/src/api/contract/tensors.ts says."""
    pooled: Picture | None = outcome.result
    header, arrays = None, []
    if pooled:
        largest = float(np.fmax.reduce(np.fmax(-pooled.low, pooled.high), axis=None, initial=0))
        scale = 1.0 if not largest or 1e-30 < largest < 1e38 else largest
        height, width = pooled.low.shape
        header = {"height": height, "width": width, "scale": scale, "sampled": not outcome.done}
        arrays = [(values / scale).astype("<f4") for values in (pooled.low, pooled.high)]
        arrays.append(pooled.flags)
    head = _encode(_envelope(outcome, lambda _: header))
    head += b" " * (-len(head) % 4)
    body = b"".join([struct.pack("<I", len(head)), head, *(array.tobytes() for array in arrays)])
    return send(request, body, BINARY, 200 if outcome.done else 202)


def attachment(response: Response, stem: str, suffix: str) -> Response:
    safe = re.sub(r"[^A-Za-z0-9_-]+", "_", stem).strip("_-")[-120:] or "checkpoint"
    response.headers["Content-Disposition"] = f'attachment; filename="{safe}.{suffix}"'
    return response
