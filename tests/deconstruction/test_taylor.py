import math
from itertools import product

import mpmath as mp
import numpy as np
import pytest
from references import exact_outputs, random_layers, random_network

import grownets as gn
from grownets._util.interrupts import current_deadline, time_limit
from grownets.deconstruction.taylor import series

WORKED_EXAMPLE = {
    (0, 0): 0.48750260351579,
    (1, 0): -0.0796377160571059,
    (0, 1): 0.0975952402660611,
    (2, 0): 0.000317240435911209,
    (1, 1): -0.000777550088017669,
    (0, 2): 0.000476440004912787,
    (3, 0): 0.00389365555263115,
    (2, 1): -0.0137305557484262,
    (1, 2): 0.0171234351866286,
    (0, 3): -0.00721074224537131,
    (4, 0): -3.10261393957077e-5,
    (2, 2): -0.000270528846952163,
}


def test_the_worked_example():
    weights = [[[-1, 0.5, -0.6, 0.4], [1, -0.7, 0.9, 0.25]], [[0.35], [-0.95], [0.65], [-0.15]]]
    found = gn.taylor(gn.Network.from_layers(weights, None, ["sigmoid"] * 2), 4).coefficients()
    assert {key: found[key] for key in WORKED_EXAMPLE} == pytest.approx(WORKED_EXAMPLE, abs=1e-12)


MAKERS = {
    "deep": lambda rng: random_layers(rng, [2, 3, 3, 3, 2], ["tanh", "gelu", "sin", "sigmoid"]),
    "cascade": lambda rng: random_network(rng, 2, 5, 1, density=1),
    "sparse": lambda rng: random_network(rng, 2, 7, 2, density=0.5),
    "evolved": lambda rng: gn.train(
        gn.load_problem("xor"), gn.Neat(generations=15), seed=int(rng.integers(99))
    ).stages[-1],
}


@pytest.mark.parametrize("kind", MAKERS)
@pytest.mark.parametrize("seed", range(2))
def test_coefficients_match_mpmath(kind, seed):
    rng = np.random.default_rng(seed)
    network, center = MAKERS[kind](rng), rng.uniform(-1, 1, 2)
    found = gn.taylor(network, degree=4, center=center).coefficients(network.outputs - 1)
    for powers in product(range(5), repeat=2):
        if sum(powers) <= 4:
            with mp.workdps(30):
                slope = mp.diff(lambda *x: exact_outputs(network, x)[-1], center.tolist(), powers)
            exact = float(slope) / math.prod(map(math.factorial, powers))
            assert found.get(powers, 0) == pytest.approx(exact, rel=1e-9, abs=1e-12)


def test_a_kink_is_an_error_only_at_the_centre():
    network = gn.Network.from_layers([[[2.0]], [[3.0]]], None, ["relu", "identity"])
    with pytest.raises(gn.InputError, match="kink at the centre"):
        gn.taylor(network)
    assert gn.taylor(network, center=[1.0]).coefficients() == {(0,): 6.0, (1,): 6.0}


def test_logs_and_categories_keep_the_users_units(
    concrete, concrete_network, penguins, penguin_network
):
    for network, center in ((concrete_network, concrete.x[5]), (penguin_network, penguins.x[0])):
        near = np.where(network.encoding.is_category, center, center * 1.00001)[None]
        np.testing.assert_allclose(gn.taylor(network, 3, center)(near), network(near), rtol=1e-6)
    assert gn.taylor(concrete_network).variables[-1].startswith("log(age) - 3.1")


def test_a_huge_series_is_refused_with_its_count():
    network = random_layers(np.random.default_rng(0), [40, 2, 1], ["tanh", "identity"])
    with pytest.raises(gn.InputError, match="10,272,278,170 terms"):
        gn.taylor(network, 10)


def test_a_long_series_is_made_in_parts_and_ctrl_c_ends_it_after_one(monkeypatch):
    network = random_layers(np.random.default_rng(0), [2, 5, 4, 1], ["tanh", "sin", "identity"])
    whole = gn.taylor(network, 4).coefficients()
    monkeypatch.setattr(series, "_MULTIPLICATIONS_A_CALL", 1)
    assert gn.taylor(network, 4).coefficients() == pytest.approx(whole)
    with time_limit(0), pytest.raises(gn.InputError, match="time ran out"):
        series.measured_taylor(network, 4, False, None, 0)
    calls = []

    def interrupted(*arguments):
        calls.append(current_deadline().interrupt())
        return -1

    monkeypatch.setattr(series, "propagate_series", interrupted)
    with pytest.raises(KeyboardInterrupt), time_limit():
        series.measured_taylor(network, 4, False, None, 0)
    assert len(calls) == 1
