import pytest

from tb_ckpt_plugin.analysis import blocks, chunks


@pytest.fixture(params=["one block", "many blocks", "streamed blocks"])
def any_block_size(request, monkeypatch):
    """Results must not depend on where a tensor is cut."""
    if request.param == "many blocks":
        monkeypatch.setattr(blocks, "BLOCK_BYTES", 1 << 14)
    elif request.param == "streamed blocks":
        monkeypatch.setattr(blocks, "BLOCK_BYTES", 1 << 18)
        monkeypatch.setattr(chunks, "CHUNK", 1 << 13)
