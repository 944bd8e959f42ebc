"""A scalar from the event files, to show beside a run's checkpoints."""

from typing import Any

from tensorboard import plugin_util
from tensorboard.data import provider
from werkzeug import Response

from tb_ckpt_plugin.discovery import events
from tb_ckpt_plugin.model.text import json_number
from tb_ckpt_plugin.server import responses
from tb_ckpt_plugin.server.query import Query

_POINTS = 5000


def scalars(query: Query) -> Response:
    data, environ = query.services.data_provider, query.request.environ
    context = plugin_util.context(environ)
    scope = {"experiment_id": plugin_util.experiment_id(environ), "plugin_name": "scalars"}
    logged = data.list_scalars(context, **scope) if data else {}
    choices = events.scalars_for(query.text("run"), query.catalog.run_names, logged)
    asked = query.text("source", ""), query.text("tag", "")
    chosen = asked if asked in choices else next(iter(choices), None)
    points: list[Any] = []
    if chosen:
        source, tag = chosen
        only = provider.RunTagFilter(runs=[source], tags=[tag])
        found = data.read_scalars(context, **scope, downsample=_POINTS, run_tag_filter=only)
        points = sorted(found.get(source, {}).get(tag, ()), key=lambda point: point.step)
    steps = [point.step for point in points]
    if chosen and steps and chosen[1].startswith("epoch_"):
        # Keras logs these by epoch, from 0, and they must share the checkpoints' axis.
        ratio = events.steps_per_epoch(query.catalog.run(query.text("run")), steps[-1] + 1)
        steps = [(epoch + 1) * ratio for epoch in steps] if ratio else steps
    body = {
        "choices": [{"source": source, "tag": tag} for source, tag in choices],
        "chosen": {"source": chosen[0], "tag": chosen[1]} if chosen else None,
        "steps": steps,
        "values": [json_number(float(point.value)) for point in points],
    }
    return responses.as_json(query.request, body)
