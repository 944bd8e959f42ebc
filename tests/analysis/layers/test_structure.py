import pytest

from tb_ckpt_plugin.analysis.layers.structure import places


def spread(pattern, *choices):
    names = [pattern]
    for choice in choices:
        names = [name.replace("{}", str(each), 1) for name in names for each in choice]
    return names


BERT = spread("bert.encoder.layer.{}.{}.weight", range(3), ["attention.query", "fc1", "fc2"])
RESNET = [
    "conv1.weight",
    *spread("layer{}.{}.{}.weight", [1, 2], [0, 1], ["conv1", "bn1", "conv2", "bn2"]),
    "layer2.0.downsample.0.weight",
]
T5 = spread(
    "{}.block.{}.layer.{}.weight",
    ["encoder", "decoder"],
    range(2),
    ["0.Attention.q", "0.Attention.k", "0.norm", "1.Dense.wi", "1.Dense.wo", "1.norm"],
)
KERAS = spread("{}/{}:0", ["conv2d", "conv2d_1", "dense", "dense_1", "dense_2"], ["kernel", "bias"])
KERAS_BLOCKS = spread(
    "{}/kernel", ["block/dense", "block/dense_1", "block_1/dense_2", "block_1/dense_3"]
)
KERAS_RESNET = spread("conv{}_block{}_{}_conv/kernel", [2, 3], [1, 2], [1, 2])
EXPERTS = spread("model.layers.{}.mlp.experts.{}.w{}.weight", range(2), range(12), [1, 2])
WRAPPED = [*spread("0.model.h.{}.{}.weight", range(2), ["ln_1", "ln_2"]), "2.linear.weight"]


@pytest.mark.parametrize(
    ("names", "name", "expected"),
    [
        (BERT, "bert.encoder.layer.2.fc1.weight", ("bert.encoder.layer.N", (2,), "fc1.weight")),
        (RESNET, "layer2.1.conv2.weight", ("layerN.N", (2, 1), "conv2.weight")),
        (RESNET, RESNET[-1], ("layerN.N", (2, 0), "downsample.0.weight")),
        (RESNET, "conv1.weight", None),
        (T5, T5[0], ("encoder.block.N", (0,), "layer.0.Attention.q.weight")),
        (T5, T5[-1], ("decoder.block.N", (1,), "layer.1.norm.weight")),
        (KERAS, "dense/kernel:0", ("dense_N", (0,), "kernel")),
        (KERAS, "conv2d_1/bias:0", ("conv2d_N", (1,), "bias")),
        (KERAS_BLOCKS, "block_1/dense_3/kernel", ("block_N", (1,), "dense_1/kernel")),
        (KERAS_RESNET, KERAS_RESNET[-1], ("convN_blockN", (3, 2), "2_conv/kernel")),
        (spread("{}.{}", [0, 2, 4], ["weight", "bias"]), "4.bias", ("N", (4,), "bias")),
        (EXPERTS, EXPERTS[-1], ("model.layers.N", (1,), "mlp.experts.*.w2.weight")),
        (WRAPPED, WRAPPED[-2], ("0.model.h.N", (1,), "ln_2.weight")),
        (WRAPPED, "2.linear.weight", None),
        (["w1", "w2", "head.weight"], "w2", None),
    ],
)
def test_a_name_has_its_family_layer_and_component(names, name, expected):
    place = places(names)[names.index(name)]
    assert (place and (place.family, place.layer, place.component)) == expected


def test_an_expert_keeps_its_number():
    assert places(EXPERTS)[-1].expert == 11
