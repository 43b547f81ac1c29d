"""What must hold for every kind of network, against a plain forward pass."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import exact_activation
from scipy.special import softmax

from grownets.models.link import Link


def forward(network, x, removed=(), cut=(), nets=None):
    """Outputs, all nodes' values and all units' net inputs. `nets` overrides some of those."""
    nodes, sums = dict(enumerate(network.encoding(x).T)), {}
    for node, (activation, bias, links) in enumerate(network.units, network.features):
        if node in removed:
            continue
        net = np.full(len(x), 0.0 if (-1, node) in cut else bias)
        for sender, weight in links.items():
            if sender in nodes and (sender, node) not in cut:
                net = net + weight * nodes[sender]
        sums[node] = (nets or {}).get(node, net)
        nodes[node] = Link((activation,))(sums[node][:, None])[:, 0]
    outputs = np.column_stack(list(nodes.values())[-network.outputs :])
    return softmax(outputs, axis=1) if network.softmax else outputs, nodes, sums


def receivers(analysis):
    return dict(enumerate(analysis.hidden + analysis.outputs, len(analysis.inputs)))


def rms(values):
    return np.sqrt(np.mean(values**2))


def test_contributions_sum_to_every_units_net_input(analysis):
    network = analysis.network
    outputs, nodes, nets = forward(network, analysis.x)
    names = analysis.inputs + analysis.hidden
    for (node, name), unit in zip(receivers(analysis).items(), network.units, strict=True):
        parts = analysis.contributions(name)
        assert parts.columns == ("bias", *(names[sender] for sender in unit.links))
        for sender, weight in unit.links.items():
            assert_allclose(parts[names[sender]], weight * nodes[sender], atol=1e-9)
        assert_allclose(parts.sum(axis=1), nets[node], atol=1e-9)
        if name in analysis.hidden:
            exact = float(exact_activation(unit.activation, analysis.net_input(name)[0]))
            assert analysis.values(name)[0, 0] == pytest.approx(exact)
    assert_allclose(analysis.values(), outputs, atol=1e-9)
    assert_allclose(analysis.values(), network(analysis.x), atol=1e-12)


def test_a_total_lesion_equals_removing_the_unit(analysis):
    assert analysis.hidden
    effects, intact = analysis.effects(), analysis.network(analysis.x)
    for node, name in enumerate(analysis.hidden, len(analysis.inputs)):
        lesion, expected = analysis.without(name), forward(analysis.network, analysis.x, [node])[0]
        assert_allclose(lesion.values, expected, atol=1e-9)
        assert_allclose(lesion.network(analysis.x), expected, atol=1e-9)
        assert_allclose(lesion.effect, intact - expected, atol=1e-9)
        assert effects.total[name] == pytest.approx(rms(intact - expected), abs=1e-9)
        assert effects.score_without_total[name] == pytest.approx(lesion.score)


def test_direct_and_indirect_effects_cut_the_right_links(analysis):
    effects, intact = analysis.effects(), analysis.network(analysis.x)
    for sender, name in enumerate(analysis.inputs + analysis.hidden):
        for kind, ends in (("direct", analysis.outputs), ("indirect", analysis.hidden)):
            cut = [(sender, node) for node, end in receivers(analysis).items() if end in ends]
            expected = forward(analysis.network, analysis.x, cut=cut)[0]
            assert_allclose(analysis.without(name, kind).values, expected, atol=1e-9)
            assert effects[kind][name] == pytest.approx(rms(intact - expected), abs=1e-9)


def test_effects_on_a_hidden_unit(tangled):
    last = len(tangled.inputs) + len(tangled.hidden) - 1
    intact, effects = forward(tangled.network, tangled.x)[1][last], tangled.effects("h7")
    assert list(effects.index) == [*tangled.inputs, *tangled.hidden[:-1]]
    for sender, name in enumerate(effects.index):
        for kind, ends in (("direct", [last]), ("indirect", range(last))):
            cut = [(sender, end) for end in ends]
            left = forward(tangled.network, tangled.x, cut=cut)[1][last]
            assert effects[kind][name] == pytest.approx(rms(intact - left), abs=1e-12)


def test_links_are_ranked_by_the_damage_of_their_loss(analysis):
    network, table = analysis.network, analysis.links()
    nodes = {name: node for node, name in enumerate(analysis.context.names[:-1])} | {"bias": -1}
    assert len(table) == np.count_nonzero(network.weight) + np.count_nonzero(network.bias)
    assert table.score_lost.is_monotonic_decreasing and table.attrs["rows"] == len(analysis.x)
    for link in table.iloc[:: 1 + len(table) // 8].itertuples():
        expected = forward(network, analysis.x, cut=[(nodes[link.sender], nodes[link.receiver])])[0]
        lesion = analysis.lesion([(link.sender, link.receiver)])
        assert_allclose(lesion.values, expected, atol=1e-9)
        assert link.change == pytest.approx(rms(network(analysis.x) - expected), abs=1e-9)
        assert link.score_lost == pytest.approx(analysis.score - lesion.score)


def test_restoring_direct_effects_adds_the_contributions_in_turn(analysis):
    parts, rebuilt = analysis.contributions(0), analysis.rebuild(0)
    node, net = len(analysis.inputs) + len(analysis.hidden), 0.0
    for sender, network in zip(rebuilt.table.index, rebuilt.networks, strict=True):
        net = net + parts[sender]
        assert_allclose(forward(network, analysis.x)[2][node], net, atol=1e-9)
    assert rebuilt.table.iloc[-1].tolist() == [0.0, analysis.score]


def test_reduced_ranks_follow_the_svd_and_the_full_rank_is_the_network(analysis):
    for name in (analysis.outputs[0], analysis.hidden[-1]):
        [node] = [node for node, each in receivers(analysis).items() if each == name]
        left, sizes, right = np.linalg.svd(np.asarray(analysis.contributions(name)), False)
        table = analysis.ranks(name)
        for rank in table.index:
            net = (left[:, :rank] * sizes[:rank] @ right[:rank]).sum(axis=1)
            expected = forward(analysis.network, analysis.x, nets={node: net})[0]
            reduced = analysis.reduced(rank, name)
            assert_allclose(reduced.network(analysis.x), expected, atol=1e-5)
            assert table.score[rank] == pytest.approx(reduced.score)
            assert table.share[rank] == pytest.approx(sum(sizes[:rank] ** 2) / sum(sizes**2))
    table, least = analysis.ranks(), analysis.least_rank(tolerance=0.01)
    assert_allclose(analysis.reduced(len(table)).values, analysis.network(analysis.x), atol=1e-12)
    assert table.score[least] >= analysis.score - 0.01
    assert (table.score.iloc[: least - 1] < analysis.score - 0.01).all()


def test_pca_agrees_with_scikit_learn(analysis):
    from sklearn.decomposition import PCA

    parts, found = np.asarray(analysis.contributions(0)), analysis.pca()
    reference = PCA(2, svd_solver="full").fit(parts)
    assert_allclose(found.shares[:2], reference.explained_variance_ratio_, atol=1e-9)
    assert_allclose(abs(found.scores[:, :2]), abs(reference.transform(parts)), atol=1e-6)
    assert_allclose(found.scores @ found.loadings.to_numpy().T, parts - parts.mean(0), atol=1e-4)
    assert_allclose(found.at(analysis.x[:3]), found.scores[:3], atol=1e-9)
    raw = analysis.pca(center=False)
    assert_allclose(raw.scores @ raw.loadings.to_numpy().T, parts, atol=1e-4)


def test_constrained_components_are_orthogonal_to_the_known_effects(analysis):
    known = np.column_stack([np.ones(len(analysis.x)), analysis.network.encoding(analysis.x)])
    parts, found = np.asarray(analysis.contributions(0)), analysis.constrained_pca()
    rest = parts - known @ np.linalg.lstsq(known, parts)[0]
    assert found.scores.shape[1] > 0
    assert_allclose(known.T @ found.scores / len(known), 0, atol=1e-9)
    assert_allclose(found.scores @ found.loadings.to_numpy().T, rest, atol=1e-4)
    assert found.known_share == pytest.approx(1 - rest.var(0).sum() / parts.var(0).sum())


def test_each_stages_contributions_sum_to_its_net_input(analysis):
    history = analysis.development
    for number, stage in enumerate(history.stages):
        outputs, _, nets = forward(stage, analysis.x)
        net = nets[stage.features + stage.hidden_units]
        assert_allclose(history.contributions(number).sum(axis=1), net, atol=1e-9)
        assert_allclose(history.outputs(number), outputs, atol=1e-9)
    changes = sum(np.asarray(history.change(number)) for number in range(1, len(history)))
    assert_allclose(history.outputs(0) + changes, outputs, atol=1e-9)
