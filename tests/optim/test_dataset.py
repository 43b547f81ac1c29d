import numpy as np

from grownets.optim.dataset import Dataset


def test_weights_follow_their_rows():
    x = np.arange(6.0).reshape(3, 2)
    weighted, plain = Dataset(x, -x, np.array([2.0, 3.0, 4.0])), Dataset(x, -x)
    both = weighted.subset(np.array([2, 0])).joined(plain.subset(slice(1)))
    assert both.x.tolist() == [[4, 5], [0, 1], [0, 1]] == (-both.y).tolist()
    assert both.weights.tolist() == [4, 2, 1]
    assert both.x.flags.f_contiguous and both.y.flags.f_contiguous
    assert plain.joined(plain).weights is None
