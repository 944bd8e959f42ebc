"""Writes wrapped/ with PyTorch: one layer, in the objects that have their own way to be saved.

pip install torch
python tests/formats/pytorch/make_wrapped.py
"""

import contextlib
import dataclasses
import io
import zipfile
from pathlib import Path

import torch
import torch.distributed.tensor as distributed
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(3, 2, bias=False)
        self.fc.weight.data = torch.arange(6.0).reshape(2, 3)

    def forward(self, x):
        return self.fc(x)


@dataclasses.dataclass
class Progress:
    model: dict
    step: int


def main():
    net = Net().eval()
    weight = net.fc.weight.data
    torch.save(torch.compile(net, backend="eager"), "compiled.pt")
    torch.save(torch.fx.symbolic_trace(net), "fx.pt")
    frozen = torch.jit.freeze(torch.jit.script(net), optimize_numerics=False)
    with (
        zipfile.ZipFile(io.BytesIO(frozen.save_to_buffer())) as saved,
        zipfile.ZipFile("frozen.pt", "w") as kept,
    ):
        for entry in saved.infolist():
            if not entry.filename.endswith(".debug_pkl"):  # It holds absolute paths.
                kept.writestr(entry, saved.read(entry))
    torch.save(Progress(net.state_dict(), 12), "dataclass.pt")
    torch.save({"meta": {"epoch": 2, "iter": 12}, "state_dict": net.state_dict()}, "meta.pt")
    torch.save({"w": weight.to_sparse_csr()}, "csr.pt")
    torch.distributed.init_process_group(
        "fake", store=torch.distributed.HashStore(), rank=0, world_size=2
    )
    mesh = distributed.init_device_mesh("cpu", (2,))
    torch.save(
        {"w": distributed.DTensor.from_local(weight, mesh, [distributed.Shard(0)])}, "shard.pt"
    )


if __name__ == "__main__":
    folder = Path(__file__).with_name("wrapped")
    folder.mkdir(exist_ok=True)
    with contextlib.chdir(folder):
        main()
