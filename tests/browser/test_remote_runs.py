"""A large remote logdir, whose headers are read only for the runs on show."""

import numpy as np
from playwright.sync_api import expect
from safetensors.numpy import save_file

from tests.support.tensorboard import serve

_ANY_IS_LARGE = "import tb_ckpt_plugin.workspace.search as s; s.FEW_CHECKPOINTS = 0; "


def test_the_run_on_show_gets_its_stored_steps(tab, tmp_path, tmp_path_factory):
    for run in "ab":
        (tmp_path / run).mkdir()
        for number in (1, 2):
            path = tmp_path / f"{run}/c-{number}.safetensors"
            save_file({"w": np.ones(2)}, path, {"step": str(100 * number)})
    flags = "--logdir", tmp_path_factory.mktemp("empty"), "--checkpoints_dir"
    with serve(*flags, f"far:local://{tmp_path}", prelude=_ANY_IS_LARGE) as server:
        tab.open(server, run="far/b")
        expect(tab.checkpoint("far/b", 200)).to_be_visible()
