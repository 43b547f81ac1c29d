from dataclasses import replace

import numpy as np
import pytest

import grownets as gn
from grownets.models.dense import dense_layers
from grownets.models.encoding import Column, Encoding
from grownets.models.wiring import last_values

RNG = np.random.default_rng(0)
X = RNG.normal(size=(50, 120))


def layered(kept, activation="relu"):
    shapes = [(120, 150), (150, 90), (90, 3)]
    weights = [RNG.normal(size=shape) / 10 * (RNG.random(shape) < kept) for shape in shapes]
    biases = [RNG.normal(size=shape[1]) for shape in shapes]
    return gn.Network.from_layers(weights, biases, [activation, "tanh", "linear"])


@pytest.mark.parametrize(("kept", "activation"), [(1.0, "relu"), (0.8, "gelu")])
@pytest.mark.parametrize("missing", [False, True])
def test_matrix_products_agree_with_the_kernel(kept, activation, missing):
    columns = tuple(Column(f"c{at}", fill=0.5, shift=at / 100, scale=2.0) for at in range(120))
    network = replace(layered(kept, activation), encoding=Encoding(columns))
    assert len(dense_layers(network.wiring, 120, 3)) == 3
    x = np.where(missing & (X > 2), np.nan, X)
    expected = last_values(network.wiring, network.encoding(x).T, 3).T
    np.testing.assert_allclose(network(x), expected, atol=1e-12)
    assert network(x[:0]).shape == (0, 3)


def test_a_link_that_skips_a_layer_is_left_to_the_kernel():
    *units, last = layered(1.0).units
    skipping = gn.Network.from_units(120, [*units, last._replace(links={0: 1.0, **last.links})], 3)
    assert dense_layers(skipping.wiring, 120, 3) == []
