import numpy as np

from grownets.optim.screening import rank_columns


def test_a_curve_and_a_product_are_found_among_as_many_columns_as_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 500))
    y = np.sin(2 * x[:, 9]) + x[:, 100] * x[:, 400] + 0.1 * rng.normal(size=500)
    ranking = rank_columns(1e6 + 30 * x, y)
    assert set(ranking.columns[:3]) == {9, 100, 400}
    assert 3 <= ranking.significant <= 6
    assert sorted(ranking.columns) == list(range(500))
