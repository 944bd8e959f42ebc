import shutil
import zipfile

import pytest

from tb_ckpt_plugin import find_runs, open_checkpoint
from tb_ckpt_plugin.analysis.health.integrity import verify
from tests.formats.support import rank_samples
from tests.formats.support.rank_samples import RANKS
from tests.formats.support.samples import contents, described, rezip, settle

NAME = "agent_16_steps.zip"


@pytest.mark.parametrize("algorithm", ["ppo", "sac"])
def test_every_slot_is_under_its_weight(algorithm):
    checkpoint = open_checkpoint(RANKS / algorithm)
    slots = [variable for variable in checkpoint if variable.role == "optimizer"]
    assert contents(checkpoint) == rank_samples.EXPECTED[algorithm]
    assert described({v.name: v[...] for v in slots}) == rank_samples.EXPECTED[f"{algorithm} slots"]
    assert all(checkpoint[slot.slot_of].role == "weight" for slot in slots)


def test_settings_are_details_without_pickles_or_addresses():
    details = open_checkpoint(RANKS / "ppo").details
    assert (details["gamma"], details["policy_kwargs/net_arch"]) == ("0.99", "[3]")
    assert details["policy.optimizer/param_groups/0/lr"] == "0.0003"
    assert not any("serialized" in name or " at 0x" in text for name, text in details.items())


def test_usual_names_are_found_with_the_stored_step(tmp_path):
    names = ("CartPole-v1.zip", "best_model.zip", "ppo_cartpole.zip")
    for name in names:
        shutil.copy(RANKS / "ppo" / NAME, tmp_path / name)
    with zipfile.ZipFile(tmp_path / "ppo_videos.zip", "w") as archive:
        archive.writestr("episode.txt", "")
    (run,) = find_runs(tmp_path).values()
    assert sorted((c.name, c.step) for c in run) == [(name, 16) for name in names]


def test_a_changed_byte_of_any_member_fails_verification(tmp_path):
    file = rank_samples.copy("ppo", tmp_path) / NAME
    data = file.read_bytes()
    for member in zipfile.ZipFile(file).infolist():
        at = member.header_offset + 30 + len(member.filename) + member.file_size // 2
        file.write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        settle(tmp_path)
        assert not verify(open_checkpoint(file), lambda done: None).whole, member.filename


def test_a_recompressed_archive_says_so(tmp_path):
    file = rank_samples.copy("ppo", tmp_path) / NAME
    rezip(file, zipfile.ZIP_DEFLATED)
    assert ".pth) is compressed" in str(open_checkpoint(file).problem())
