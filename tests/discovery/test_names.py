import pytest

from tb_ckpt_plugin.discovery.labels import read_label
from tb_ckpt_plugin.discovery.places import SearchRoot, from_flags
from tb_ckpt_plugin.discovery.save_folders import is_step_folder


@pytest.mark.parametrize(
    ("name", "series", "number", "epoch"),
    [
        ("model.ckpt-100", "model.ckpt", 100, None),
        ("cp-0003.ckpt", "cp.ckpt", 3, None),
        ("weights.02-0.52.hdf5", "weights.*-*.hdf5", 2, 2),
        ("weights.11-nan.hdf5", "weights.*-*.hdf5", 11, 11),
        ("03-1.25.weights.h5", "*-*.weights.h5", 3, 3),
        ("epoch=3-step=400.ckpt", "epoch=*-step=*.ckpt", 400, 3),
        ("epoch=3-val_loss=0.25.ckpt", "epoch=*-val_loss=*.ckpt", 3, 3),
        ("resnet50_epoch_12.pth.tar", "resnet50_epoch_*.pth.tar", 12, 12),
        ("500.pt", ".pt", 500, None),
        ("model010000.pt", "model.pt", 10000, None),
        ("model_100k.pt", "model.pt", 100_000, None),
        ("network-snapshot-000200.pkl", "network-snapshot.pkl", 200, None),
        ("10_net_G.pth", "*_net_G.pth", 10, None),
        ("model_e10.pt", "model_e*.pt", 10, 10),
        ("ckpt_10_best.pt", "ckpt_*_best.pt", 10, None),
        ("rl_model_1000_steps.pt", "rl_model_*_steps.pt", 1000, None),
        ("epoch_3_batch_200.pt", "epoch_*_batch*.pt", 3, 3),
        ("epoch_3_acc_91.pt", "epoch_*_acc*.pt", 3, 3),
        ("checkpoint_1_500.pt", "checkpoint.pt", 500, None),
        ("model_epoch10_20240101_120000.pt", "model_epoch*_*.pt", 10, 10),
        ("fold1_epoch3.pt", "fold1_epoch*.pt", 3, 3),
        ("ckpt-20001000", "ckpt", 20_001_000, None),
        ("ckpt-20500000", "ckpt", 20_500_000, None),
        ("model_7b.pt", "model_7b.pt", None, None),
        ("epoch10loss0.52.h5", "epoch*loss*.h5", 10, 10),
        ("ep10it500.pt", "ep*it*.pt", 500, 10),
        ("iter5000G.pth", "iter*G.pth", 5000, None),
        ("lr0.01_batch32_epoch1.pt", "lr0.01_batch32_epoch*.pt", 1, 1),
        ("acc=0.91-epoch=2.pt", "acc*-epoch=*.pt", 2, 2),
        ("model_fold_2.pt", "model_fold_2.pt", None, None),
        ("consolidated.01.pth", "consolidated.01.pth", None, None),
        ("model_world_size_8_rank_1.pt", "model_world_size_8_rank_1.pt", None, None),
        ("model_500_rank_1.pt", "model_rank_1.pt", 500, None),
        ("seed_1_500.pt", "seed_1.pt", 500, None),
        ("resnet50.pt", "resnet50.pt", None, None),
        ("t044_s09.ckpt", "t044_s09.ckpt", None, None),
        ("llama-3.1.safetensors", "llama-3.1.safetensors", None, None),
        ("model.weights.h5", "model.weights.h5", None, None),
    ],
)
def test_what_a_name_says(name, series, number, epoch):
    assert read_label(name)[:3] == (series, number, epoch)


@pytest.mark.parametrize(
    "name", ["model_20240131-120000.pt", "model_2024-01-31.pt", "model-1584391735"]
)
def test_a_date_orders_but_is_no_step(name):
    assert read_label(name).is_time


def test_step_folders():
    assert all(map(is_step_folder, ["checkpoint-500", "global_step20", "iter_0001000", "epoch_3"]))
    assert not any(
        map(
            is_step_folder,
            [
                "run_1",
                "version_0",
                "seed3",
                "checkpoints",
                "steps_100_lr_3",
                "epochs=10",
                "lr0.1_epoch10",
            ],
        )
    )


def test_places_from_flags(monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    assert from_flags("", "one:/a/b,/c:d,two:memory://x/y,~/e", ["/f/extra/", "named:/g"]) == [
        SearchRoot("/a/b", "one"),
        SearchRoot("/c:d"),
        SearchRoot("memory://x/y", "two"),
        SearchRoot("/home/me/e"),
        SearchRoot("/f/extra", "extra"),
        SearchRoot("/g", "named"),
    ]
