"""Small runs trained with PyTorch, healthy and ruined, which no test needs.

`python -m tests.analysis.health.torch_zoo FOLDER 1 2 3` trains each kind with these seeds, unless
FOLDER has it already, and prints what `check` gets wrong. The seed also draws the architecture, the
optimizer and the layout of the files.
"""

import copy
import json
import math
import os
import random
import sys
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn, optim

from tb_ckpt_plugin import check

STEPS, EVERY = 160, 20
#: A ruined run goes wrong at MISHAP, between these two saves.
BEFORE, MISHAP, AFTER = 100, 105, 120

HEALTHY = [
    *("plain", "warm-up", "cosine", "step decay", "restarts", "one cycle", "weight decay"),
    *("uneven saves", "thawed", "frozen later", "zero head", "lora", "sparse embedding"),
    *("mixed precision", "resumed", "mask", "average", "large targets", "codebook", "observers"),
]
#: The findings that may report each kind, and the steps that it may be resumed from.
RUINED = {
    "nan": (["non_finite"], [BEFORE]),
    "nan in moments": (["non_finite"], [BEFORE]),
    "spike": (["update_spike", "norm_jump", "moment_spike"], [BEFORE]),
    "growth": (["norm_growth", "update_spike"], range(BEFORE + 1)),
    "dead": (["dead_units", "update_spike", "norm_jump", "moment_spike"], [BEFORE]),
    "dead from the start": (["dead_units", "norm_jump"], [None, 0]),
    "huge gradient": (["moment_spike", "norm_jump", "update_spike"], [BEFORE]),
    "reset": (["optimizer_reset"], [BEFORE]),
    "early reset": (["optimizer_reset"], [EVERY]),
    "no optimizer": (["missing_parts"], [STEPS - EVERY]),
    "lost weights": (["vanished"], [STEPS - EVERY]),
    "bfloat16": (["rounded_away"], [STEPS]),
    "idle lora": (["idle_adapter"], [None]),
    "exploded before": (["implausible_values"], [None]),
}
ADAMS = ["Adam", "AdamW", "AMSGrad", "NAdam", "RAdam"]
OPTIMIZERS = {
    "Adam": lambda p, decay: optim.Adam(p, 2e-3, weight_decay=decay / 100),
    "AdamW": lambda p, decay: optim.AdamW(p, 2e-3, (0.9, 0.95), weight_decay=0.01 + decay),
    "AMSGrad": lambda p, decay: optim.Adam(p, 1e-3, amsgrad=True),
    "NAdam": lambda p, decay: optim.NAdam(p, 2e-3),
    "RAdam": lambda p, decay: optim.RAdam(p, 3e-3),
    "Adamax": lambda p, decay: optim.Adamax(p, 3e-3),
    "RMSprop": lambda p, decay: optim.RMSprop(p, 1e-3),
    "Adagrad": lambda p, decay: optim.Adagrad(p, 2e-2),
    "Adafactor": lambda p, decay: optim.Adafactor(p, 1e-2, weight_decay=decay),
    "momentum": lambda p, decay: optim.SGD(p, 2e-2, 0.9, weight_decay=decay / 20),
    "SGD": lambda p, decay: optim.SGD(p, 0.1, weight_decay=decay / 20),
}
SCHEDULES = {
    "warm-up": lambda t: min(1, (t + 1) / 120),
    "cosine": lambda t: (1 + math.cos(math.pi * t / STEPS)) / 2,
    "step decay": lambda t: 0.1 ** (t // 50),
    "restarts": lambda t: (1 + math.cos(math.pi * (t % 100) / 100)) / 2,
    "one cycle": lambda t: 0.04 + math.sin(math.pi * t / STEPS) ** 2,
    "spike": lambda t: 50 if MISHAP <= t < MISHAP + 10 else 0.5,
    "dead": lambda t: 300 if MISHAP <= t < MISHAP + 5 else 1,
    "dead from the start": lambda t: 200,
    "bfloat16": lambda t: 0.2,
}
LAYOUTS = ["one file", "two files", "folders", "epochs", "weights only"]


class Mixer(nn.Module):
    """Takes eight tokens through one of several bodies."""

    def __init__(self, body, kind):
        super().__init__()
        self.kind, self.width = kind, 24
        self.lookup = nn.Embedding(300, 24, sparse=kind == "sparse embedding")
        relu, linear, conv = nn.ReLU, nn.Linear, lambda: nn.Conv1d(8, 8, 3, padding=1)
        self.body = {
            "dense": lambda: nn.Sequential(linear(24, 48), relu(), linear(48, 24), relu()),
            "conv": lambda: nn.Sequential(conv(), nn.BatchNorm1d(8), relu(), conv(), relu()),
            "attention": lambda: nn.TransformerEncoderLayer(24, 2, 48, 0, batch_first=True),
            "recurrent": lambda: nn.LSTM(24, 24, batch_first=True),
        }[body]()
        self.norm = nn.LayerNorm(24) if kind == "bfloat16" else nn.Identity()
        self.readout = nn.Linear(24, 6)
        if kind == "zero head":
            nn.init.zeros_(self.readout.weight), nn.init.zeros_(self.readout.bias)
        if "lora" in kind:
            self.requires_grad_(False)
            self.lora_A, self.lora_B = linear(24, 4, bias=False), linear(4, 24, bias=False)
            nn.init.zeros_(self.lora_B.weight)
        if kind == "mask":
            self.register_buffer("future", torch.full((8, 8), -math.inf).triu(1))
        if kind == "codebook":
            self.register_buffer("cluster_size", torch.full((16,), 1e-3))
            self.register_buffer("embed_avg", torch.randn(16, 24) / 50)
        if kind == "observers":
            self.observer = torch.ao.quantization.FakeQuantize(
                torch.ao.quantization.MovingAveragePerChannelMinMaxObserver,
                qscheme=torch.per_channel_affine,
                ch_axis=1,
            )

    def forward(self, tokens):
        x = self.body(self.lookup(tokens))
        x = self.norm((x[0] if isinstance(x, tuple) else x).mean(1))
        if "lora" in self.kind:
            x = x + self.lora_B(self.lora_A(x)) * (self.kind == "lora")
        if self.kind == "codebook":
            codes = nn.functional.one_hot(x[:, :16].argmax(1), 16).float()
            self.cluster_size.lerp_(codes.sum(0), 0.05)
            self.embed_avg.lerp_(codes.T @ x.detach(), 0.05)
        return self.readout(self.observer(x) if self.kind == "observers" else x)


def drawn(kind, seed):
    """A body, an optimizer and a layout in which this kind of run can happen and be seen."""
    bodies, optimizers, layouts = ["dense", "conv", "attention", "recurrent"], OPTIMIZERS, LAYOUTS
    if kind in ("nan in moments", "huge gradient", "reset", "early reset", "bfloat16"):
        optimizers, layouts = [*ADAMS, "Adamax", "RMSprop"], LAYOUTS[:-1]
    if kind == "no optimizer":
        optimizers, layouts = OPTIMIZERS.keys() - {"SGD"}, LAYOUTS[:-1]
    if kind.startswith("dead"):
        bodies, optimizers = ["dense"], [*ADAMS[:-1], "RMSprop"]
    if kind == "sparse embedding":
        optimizers = ["SGD", "Adagrad"]
    choose = random.Random(f"{kind} {seed}").choice
    return choose(bodies), choose(sorted(optimizers)), choose(layouts)


def write(folder, layout, step, weights, state):
    if layout == "one file":
        torch.save({"net": weights, "opt": state, "iteration": step}, folder / f"it{step:05}.pth")
    elif layout == "epochs":
        saved = {"epoch": step, "model_state_dict": weights, "optimizer_state_dict": state}
        torch.save(saved, folder / f"snapshot-e{step}.pth.tar")
    elif layout == "weights only":
        save_file(weights, folder / f"tagger.{step}.safetensors")
    elif layout == "two files":
        torch.save(weights, folder / f"{step}_net.pth")
        if state:
            torch.save(state, folder / f"{step}_optim.pth")
    else:
        (folder / f"step_{step}").mkdir()
        save_file(weights, folder / f"step_{step}/model.safetensors")
        if state:
            torch.save(state, folder / f"step_{step}/optimizer.pt")


def train(kind, folder, seed):
    """Gives the loss at every save."""
    body, name, layout = drawn(kind, seed)
    torch.manual_seed(seed)
    model = Mixer(body, kind).to(torch.bfloat16 if kind == "bfloat16" else torch.float32)
    average = optim.swa_utils.AveragedModel(model) if kind == "average" else None
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = OPTIMIZERS[name](weights, 0.1 * (kind == "weight decay"))
    fresh, rate = copy.deepcopy(optimizer.state_dict()), optimizer.param_groups[0]["lr"]
    saves = range(EVERY * (seed % 2), STEPS + 1, EVERY)
    saves = {1, 2, 5, 10, 50, 51, 130, STEPS} if kind == "uneven saves" else saves
    truth, losses = torch.randn(300, 6), []
    for step in range(STEPS + 1):
        if kind == "nan in moments" and step >= MISHAP:
            kept = copy.deepcopy(optimizer.state_dict())
            list(kept["state"][1].values())[-1].view(-1)[0] = math.nan
        else:
            kept = optimizer.state_dict()
        if step in saves and (kind != "exploded before" or step > AFTER):
            own = model.state_dict() | (average.state_dict(prefix="ema.") if average else {})
            if (kind, step) == ("lost weights", STEPS):
                own = {key: value for key, value in own.items() if not key.startswith("body")}
            write(
                folder, layout, step, own, None if (kind, step) == ("no optimizer", STEPS) else kept
            )
        if (kind, step) in (("reset", BEFORE), ("early reset", EVERY), ("resumed", 70)):
            optimizer.load_state_dict(copy.deepcopy(kept if kind == "resumed" else fresh))
        if kind in ("thawed", "frozen later"):
            model.body.requires_grad_((step > 90) == (kind == "thawed"))
        optimizer.param_groups[0]["lr"] = rate * SCHEDULES.get(kind, lambda t: 1)(step)
        tokens = (torch.rand(32, 8) ** 4 * 280).long()
        target = truth[tokens].mean(1) * 3
        with torch.autocast("cpu", enabled=kind == "mixed precision" and body != "recurrent"):
            output = model(tokens).float()
        if kind == "large targets":
            loss = nn.functional.smooth_l1_loss(output, target + 20) * 6
        else:
            loss = nn.functional.cross_entropy(output, target.argmax(1))
        factor = {"nan": math.nan, "huge gradient": 1e5}.get(kind, 1) if step == MISHAP else 1
        optimizer.zero_grad()
        (loss * factor).backward()
        optimizer.step()
        if average:
            average.update_parameters(model)
        if (kind == "growth" and step >= 60) or (kind == "exploded before" and step == MISHAP):
            for weight in weights:
                weight.data *= 1.035 if kind == "growth" else 1e5
        losses += [round(loss.item(), 2)] * (step % EVERY == 0)
    for path in folder.rglob("*"):  # A save that has only just been written is not judged yet.
        os.utime(path, (1e9, 1e9))
    return losses


def is_right(kind, folder):
    answer = check(folder)
    alarms = [finding for finding in answer.findings if finding.severity != "info"]
    resume = answer.runs[0].resume_checkpoint
    step = resume and int("".join(filter(str.isdigit, resume)))
    kinds, steps = RUINED.get(kind, ([], [STEPS]))
    is_told = len(alarms) == bool(kinds) and all(finding.kind in kinds for finding in alarms)
    if is_told and step in steps and len(answer.runs) == 1:
        return True
    print(f"{folder}: resume from {resume}; {(folder / 'about.json').read_text()}")
    for finding in alarms:
        print(f"    {finding.kind}: {finding.message}")
    return False


if __name__ == "__main__":
    torch.set_num_threads(1)
    for title, kinds in (("healthy", HEALTHY), ("ruined", RUINED)):
        right = []
        for seed in map(int, sys.argv[2:]):
            for kind in kinds:
                folder = Path(sys.argv[1], f"{kind} {seed}")
                if not folder.exists():
                    folder.mkdir(parents=True)
                    about = [*drawn(kind, seed), train(kind, folder, seed)]
                    (folder / "about.json").write_text(json.dumps(about))
                right.append(is_right(kind, folder))
        print(f"{sum(right)} of {len(right)} {title} runs are judged rightly")
