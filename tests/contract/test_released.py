"""Programs written against release 0.1.0 keep working. released.txt holds the cases."""

import json
import re

import pytest

from tests.contract import asking, fields, transcript

CASES = transcript.read()

_FILTERS = "--include --exclude --role"
FLAGS = {
    "tb-ckpt": "--version --help",
    "tb-ckpt runs": "--json --scheduler --help",
    "tb-ckpt ls": f"--json --scheduler {_FILTERS} --keys",
    "tb-ckpt show": f"--json --scheduler {_FILTERS} --full --bins --printoptions",
    "tb-ckpt diff": f"--json --scheduler {_FILTERS} --rtol --atol --rename --pair --no-infer"
    " --overlap --all",
    "tb-ckpt history": f"--json --scheduler {_FILTERS} --series --metric --against",
    "tb-ckpt check": "--json --scheduler",
    "tensorboard": "--logdir --logdir_spec --checkpoints_dir --checkpoints_scheduler",
}
KEYWORDS = "rtol atol infer pairs renames overlap bins"
#: The code `changed` is missing, because the public routes give it only in a race with a trainer.
VALUES = {
    "code": "bad_request bad_selection not_found being_written gone too_large damaged incomplete"
    " unsupported unreadable",
    "status": "identical close changed shape only_a only_b unreadable",
    "metric": "previous first norm zeros run",
    "severity": "error warning info",
    # The command reports `being_written` only while a file keeps growing.
    "kind": " ".join(fields.FINDING_KINDS - {"being_written"}),
}


@pytest.fixture(scope="module")
def product():
    with asking.product() as started:
        yield started


@pytest.mark.parametrize("question", CASES, ids=list(CASES))
def test_the_answer_is_the_released_one(product, question):
    differences = list(transcript.differences(CASES[question], product.ask(question)))
    assert not differences, "\n".join([question, *differences])


@pytest.mark.parametrize("command", FLAGS)
def test_every_released_flag_has_a_case(command):
    used = {word for q in CASES if q.startswith(f"$ {command} ") for word in q.split()}
    assert set(FLAGS[command].split()) - used == set()


def test_every_released_keyword_has_a_case():
    used = {word for q in CASES if q.startswith(">>>") for word in re.findall(r"(\w+)=", q)}
    assert set(KEYWORDS.split()) - used == set()


@pytest.mark.parametrize("field", VALUES)
def test_every_released_value_is_in_an_answer(field):
    seen = re.findall(rf'"{field}": "(\w+)"', json.dumps(list(CASES.values())))
    assert set(VALUES[field].split()) - set(seen) == set()


@pytest.mark.parametrize(
    ("change", "passes"),
    [
        ({"added": 1}, True),
        ({"reason": "Other words."}, True),
        ({"rel_l2": 0.5000001}, True),
        ({"rel_l2": 0.50001}, False),
        ({"rel_l2": ...}, False),
        ({"reason": None}, False),
        ({"status": "close"}, False),
        ({"inferred": 1}, False),
    ],
)
def test_only_additions_rewording_and_rounding_pass(change, passes):
    row = {"status": "changed", "rel_l2": 0.5, "inferred": True, "reason": "Some words."}
    changed = {name: value for name, value in (row | change).items() if value is not ...}
    before, after = (fields.documented("diff", {"rows": [each]}) for each in (row, changed))
    assert any(transcript.differences(before, after)) != passes
