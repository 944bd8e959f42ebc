"""What every format owes, whoever wrote the file."""

import pickle
import shutil

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

from tb_ckpt_plugin import CheckpointError, find_runs, open_checkpoint, summarize
from tests.formats.support import samples
from tests.formats.support.mutations import examine
from tests.formats.support.samples import LARGE, WRITERS, contents, settle

every_format = pytest.mark.parametrize("name", WRITERS)
#: Nothing records the size of a compressed chunk's file, and an OCDBT file may end in unused bytes.
OF_KNOWN_SIZE = [name for name in WRITERS if not name.startswith(("orbax", "t5x"))]
OF_KNOWN_SIZE += ["orbax-deep", "orbax-plain-raw"]
BY_RANGE = [
    name
    for name in WRITERS
    if name.startswith(("tensorflow", "keras", "hdf5")) and not name.endswith("deflated")
] + ["safetensors", "pytorch", "pytorch-legacy", "npz", "orbax-plain-raw", "flax", "gguf"]


@every_format
def test_shapes_types_and_values_are_the_frameworks(written, name):
    sample = written(name)
    checkpoint = open_checkpoint(sample.path)
    assert checkpoint.problem() is None
    assert checkpoint.shapes() == {key: tuple(d["shape"]) for key, d in sample.expected.items()}
    assert contents(checkpoint) == sample.expected
    assert all(checkpoint[v.name] is checkpoint[v.key] is v for v in checkpoint)
    assert examine(sample.path).errors == []


# A file of one item opens that item alone.
@pytest.mark.parametrize("name", [name for name in WRITERS if name != "orbax-items"])
def test_its_folder_holds_one_checkpoint_which_any_of_its_files_opens(written, name):
    sample = written(name)
    ((found,),) = find_runs(sample.path.parent).values()
    for path in (found.path, sample.path.parent, *(file.path for file in found.source.files)):
        assert open_checkpoint(path).source == found.source


@every_format
def test_any_selection_equals_that_of_the_whole(written, name):
    wholes = {variable: variable[...] for variable in open_checkpoint(written(name).path)}

    @settings(
        max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    @given(st.data())
    def check(data):
        variable = data.draw(st.sampled_from(list(wholes)))
        index = data.draw(basic_indices(variable.shape))
        expected = np.asarray(wholes[variable][index], variable.dtype)
        assert samples.description(variable[index]) == samples.description(expected)

    check()


@pytest.mark.parametrize("name", BY_RANGE)
def test_a_small_window_reads_few_bytes(written, local_reads, name):
    sample = written(name)
    variable = open_checkpoint(sample.path)[sample.large]
    local_reads.clear()
    np.testing.assert_array_equal(variable[70:72, 5:9], LARGE[70:72, 5:9])
    assert 0 < sum(local_reads) <= 2 * LARGE[0].nbytes


@every_format
def test_variables_can_be_sent_to_a_cluster(written, name):
    sample = written(name)
    sent = pickle.loads(pickle.dumps(list(open_checkpoint(sample.path))))
    assert contents(sent) == sample.expected
    assert [v.tensor.identity() for v in sent] == [
        v.tensor.identity() for v in open_checkpoint(sample.path)
    ]
    assert not any(" at 0x" in repr([*variable.tensor.stored()]) for variable in sent)


@every_format
def test_it_reads_the_same_from_a_url(written, name):
    import fsspec

    sample, memory = written(name), fsspec.filesystem("memory")
    for file in samples.files_below(sample.path.parent):
        memory.pipe(
            f"/conformance/{name}/{file.relative_to(sample.path.parent)}", file.read_bytes()
        )
    try:
        checkpoint = open_checkpoint(f"memory://conformance/{name}/{sample.path.name}")
        assert contents(checkpoint) == sample.expected
    finally:
        memory.rm(f"/conformance/{name}", recursive=True)


# A tar archive ends in padding, whose loss is no damage.
@pytest.mark.parametrize("name", [name for name in OF_KNOWN_SIZE if name != "pytorch-tar"])
@pytest.mark.parametrize("kept", [0, 0.001, 0.3, 0.9, "all but a byte"])
def test_a_truncated_file_is_listed_and_named_without_reading_values(copied, name, kept):
    sample = copied(name)
    data = sample.data_file.read_bytes()
    sample.data_file.write_bytes(data[: -1 if isinstance(kept, str) else int(len(data) * kept)])
    settle(sample.path.parent)

    ((checkpoint,),) = find_runs(sample.path.parent).values()
    problem = checkpoint.problem()
    assert problem.code == "incomplete"
    assert sample.data_file.name in str(problem)
    assert examine(sample.path).values.items() <= sample.expected.items()


@pytest.mark.parametrize("name", OF_KNOWN_SIZE)
def test_a_fresh_short_file_is_being_written(copied, name):
    sample = copied(name)
    sample.data_file.write_bytes(sample.data_file.read_bytes()[:600])
    ((checkpoint,),) = find_runs(sample.path.parent).values()
    assert checkpoint.problem().code == "being_written"


@pytest.mark.parametrize("name", [name for name in WRITERS if name.endswith("sharded")])
def test_a_missing_shard_is_named_and_hides_no_other(copied, name):
    sample = copied(name)
    sample.data_file.unlink()
    checkpoint = open_checkpoint(sample.path)
    assert checkpoint.problem().code == "incomplete"
    assert f"{sample.data_file.name} is missing" in str(checkpoint.problem())
    readable = contents(checkpoint)
    assert readable
    assert readable.items() < sample.expected.items()


@pytest.mark.parametrize("name", ["tensorflow-v2", "pytorch", "npz"])
def test_a_flipped_bit_fails_only_its_own_variable(copied, name):
    sample = copied(name)
    data = bytearray(sample.data_file.read_bytes())
    data[data.index(LARGE.tobytes()) + 5000] ^= 1
    sample.data_file.write_bytes(data)
    settle(sample.path.parent)
    outcome = examine(sample.path)
    assert sample.expected.keys() - outcome.values.keys() == {sample.large}
    assert "checksum" in str(outcome.errors[0])


@pytest.mark.parametrize("name", ["tensorflow-v1", "keras-archive"])
def test_a_flipped_bit_fails_a_checksum_that_variables_share(copied, name):
    sample = copied(name)
    data = bytearray(sample.data_file.read_bytes())
    data[data.index(LARGE.tobytes()) + 5000] ^= 1
    sample.data_file.write_bytes(data)
    (piece,) = open_checkpoint(sample.path)[sample.large].tensor.stored()
    with pytest.raises(CheckpointError, match="checksum"):
        piece.checksum.verify()


@every_format
def test_values_are_never_read_from_a_replaced_or_deleted_file(copied, name):
    sample = copied(name)
    checkpoint = open_checkpoint(sample.path)
    variable = max((v for v in checkpoint if v.dtype == np.float32), key=lambda v: v.size)
    for file in samples.files_below(sample.path.parent):
        file.write_bytes(file.read_bytes())
    with pytest.raises(CheckpointError, match="rewritten"):
        summarize(variable)
    shutil.rmtree(sample.path.parent)
    with pytest.raises(CheckpointError, match="gone"):
        summarize(variable)
