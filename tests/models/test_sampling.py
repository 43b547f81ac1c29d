import numpy as np

from grownets.models.sampling import differential_features


def test_differential_moves_stay_on_the_plane_of_the_rows_and_keep_binary_features():
    rng = np.random.default_rng(0)
    free = rng.uniform(-1, 1, (2000, 2))
    x = np.column_stack([free, free @ [0.5, 0.5], rng.integers(2, size=2000)])
    moved = differential_features(x[:50], x, 500, rng)
    inside = ((x.min(axis=0) < moved) & (moved < x.max(axis=0)))[:, :3].all(axis=1)
    np.testing.assert_allclose(moved[inside, 2], moved[inside, :2].mean(axis=1), atol=1e-12)
    assert set(moved[:, 3]) == {0, 1}
    distances = np.linalg.norm(moved[:, None, :2] - x[:50, :2], axis=2).min(axis=1)
    assert 0.02 < np.median(distances) < 0.15
