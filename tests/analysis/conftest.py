import pytest

from tb_ckpt_plugin.analysis import blocks


@pytest.fixture(params=["one block", "many blocks"])
def any_block_size(request, monkeypatch):
    """Results must not depend on where a tensor is cut."""
    if request.param == "many blocks":
        monkeypatch.setattr(blocks, "BLOCK_BYTES", 1 << 14)
