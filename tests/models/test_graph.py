import networkx as nx
import numpy as np
import pytest

from grownets.models import graph
from grownets.models.network import Network, Unit

INPUTS, HIDDEN, OUTPUTS = 3, 12, 2


@pytest.fixture(params=range(20))
def network(request):
    """A sparse network, in which a third of the links are zero."""
    rng = np.random.default_rng(request.param)
    units = []
    for unit in range(HIDDEN + OUTPUTS):
        senders = rng.integers(INPUTS + min(unit, HIDDEN), size=rng.integers(4))
        units.append(Unit("tanh", 0.5, {int(node): rng.choice([-1.0, 0, 2]) for node in senders}))
    return Network.from_units(INPUTS, units, OUTPUTS)


def test_reachability_and_depth_agree_with_networkx(network):
    links = graph.digraph(*network.wiring[:3], INPUTS)
    assert links.number_of_edges() == np.count_nonzero(network.weight)
    outputs = range(INPUTS + HIDDEN, INPUTS + HIDDEN + OUTPUTS)
    expected = set(outputs).union(*(nx.ancestors(links, node) for node in outputs))
    assert set(np.flatnonzero(network.reaches_output)) == expected
    assert sorted(graph.ancestors(outputs, links.predecessors)) == sorted(expected)
    units = links.subgraph(range(INPUTS, outputs.stop))
    for depth, nodes in enumerate(nx.topological_generations(units), 1):
        assert (network.node_depths[nodes] == depth).all()


def test_a_layer_ends_at_the_first_unit_that_it_feeds(network):
    start, source = network.wiring[:2]
    for first in range(HIDDEN):
        fed = network.receiver[network.source >= INPUTS + first]
        assert graph.layer_end(start, source, INPUTS, first, HIDDEN) == fed.min(initial=HIDDEN)


def test_ancestors_ends_on_a_cycle():
    assert graph.ancestors([0], {0: [1], 1: [2], 2: [0], 3: [0]}.get) == [0, 1, 2]
