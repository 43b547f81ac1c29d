"""Cutting links, and measuring the damage."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from grownets._util.arrays import Bools, Floats
from grownets._util.errors import InputError, check_choice
from grownets._util.threads import map_threads
from grownets.analysis.activity import BIAS, Activity
from grownets.analysis.context import AnalysisContext, Receiver, rms
from grownets.analysis.labels import Labelled
from grownets.models.network import Network

KINDS = ("direct", "indirect", "total")
MAX_LINK_PAIRS = 25_000_000
"""Each link tried reruns the network, so the work is the links tried times all the links."""

# Ranking the links takes about this many multiplications, a few seconds, unless that would leave
# too few rows to tell their scores apart.
_LINK_WORK = 4e9
_MIN_ROWS = 256
# A small table is repeated to this size, or one unlucky shuffle would decide.
_SHUFFLED_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Variant:
    """The analysed network with other weights."""

    network: Network
    score: float
    values: Labelled = field(repr=False)
    """(rows, receivers): what the receivers now give."""
    effect: Labelled = field(repr=False)
    """Their values in the intact network, less `values`."""


@dataclass(frozen=True, eq=False)
class Rebuilding:
    """Row i of `table` describes `networks[i]`."""

    table: Any
    networks: tuple[Network, ...] = field(repr=False)


def variant(context: AnalysisContext, weights: Floats, nodes: range) -> Variant:
    activity = context.activity
    values = activity.at(nodes, weights)
    return Variant(
        activity.rewired(weights),
        context.score_with(weights),
        context.labelled(values, nodes),
        context.labelled(activity.at(nodes) - values, nodes),
    )


def named_links(context: AnalysisContext, links: Iterable[tuple[str, Receiver]]) -> Bools:
    activity = context.activity
    cut = np.zeros(len(activity.weights), dtype=bool)
    for link in links:
        if not isinstance(link, tuple | list) or len(link) != 2:
            raise InputError(f"links must be a list of (sender, receiver) pairs; found {link!r}")
        sender = context.sender(link[0])
        receiver = context.receiver(link[1])
        found = (activity.senders == sender) & (activity.receivers == receiver)
        if not found.any():
            raise InputError(f"there is no link from {link[0]!r} to {context.names[receiver]!r}")
        cut |= found
    return cut


def links_of_effect(activity: Activity, sender: int, kind: str, nodes: range) -> Bools:
    """Direct links enter the receivers; indirect ones enter the hidden units before them."""
    check_choice("kind of effect", kind, KINDS)
    direct = (nodes.start <= activity.receivers) & (activity.receivers < nodes.stop)
    indirect = activity.receivers < min(nodes.start, activity.output_nodes.start)
    chosen = {"direct": direct, "indirect": indirect, "total": direct | indirect}[kind]
    return np.asarray(chosen & (activity.senders == sender))


def effects(context: AnalysisContext, nodes: range) -> Any:
    activity = context.activity
    senders = range(min(nodes.start, activity.output_nodes.start))

    def row(sender: int) -> Floats:
        direct, indirect = (links_of_effect(activity, sender, kind, nodes) for kind in KINDS[:2])
        found = [damage(context, activity.without(cut), nodes) for cut in (direct, indirect)]
        if direct.any() and indirect.any():
            found.append(damage(context, activity.without(direct | indirect), nodes))
        else:
            found.append(found[int(indirect.any())])
        return np.transpose(found).ravel()

    return pd.DataFrame(
        np.reshape(map_threads(row, senders), (-1, 2 * len(KINDS))),
        index=pd.Index(context.names[: senders.stop], name="sender"),
        columns=[*KINDS, *(f"score_without_{kind}" for kind in KINDS)],
    )


def ranked_links(context: AnalysisContext, into: Receiver | None, rows: int | None) -> Any:
    whole = context.activity
    wanted = True if into is None else whole.receivers == context.receiver(into)
    links = np.flatnonzero((whole.weights != 0) & wanted)
    pairs = max(len(links), 1) * len(whole.weights)
    if into is None and pairs > MAX_LINK_PAIRS:
        raise InputError(
            f"{len(links):,} links are too many to cut one by one: name a unit with into="
        )
    sample = context.sample(max(int(_LINK_WORK / pairs), _MIN_ROWS) if rows is None else rows)
    activity = sample.activity

    def of_link(link: int) -> tuple[float, float]:
        return damage(sample, activity.without(np.array([link])), activity.output_nodes)

    changes, left = np.reshape(map_threads(of_link, links.tolist()), (-1, 2)).T
    table = pd.DataFrame(
        {
            "sender": [context.names[node] for node in whole.senders[links]],
            "receiver": [context.names[node] for node in whole.receivers[links]],
            "weight": whole.weights[links],
            "change": changes,
            "score_lost": sample.score - left,
        }
    )
    table = table.sort_values(["score_lost", "change"], ascending=False, na_position="first")
    table.attrs["rows"] = len(sample.x)
    return table.reset_index(drop=True)


def rebuild(context: AnalysisContext, nodes: range, order: Sequence[str] | None) -> Rebuilding:
    activity = context.activity
    direct = np.isin(activity.receivers, nodes)
    senders = np.unique(np.append(activity.senders[direct & (activity.weights != 0)], BIAS))
    if order is not None:
        senders = np.array(list(dict.fromkeys([BIAS, *map(context.sender, order)])))
    steps = [
        activity.without(direct & ~np.isin(activity.senders, senders[: count + 1]))
        for count in range(len(senders))
    ]
    table = pd.DataFrame(
        [damage(context, weights, nodes) for weights in steps],
        index=pd.Index([context.names[node] for node in senders], name="restored"),
        columns=["change", "score"],
    )
    return Rebuilding(table, tuple(map(activity.rewired, steps)))


def importance(context: AnalysisContext) -> Any:
    """Permutation importance: how far the outputs move when each input column is shuffled."""
    rng = np.random.default_rng(context.seed)
    sample = context.sample(_SHUFFLED_ROWS).x
    x = np.tile(sample, (_SHUFFLED_ROWS // len(sample), 1))
    moved = []
    intact = context.network(x)
    for column in range(x.shape[1]):
        shuffled = x.copy()
        shuffled[:, column] = rng.permutation(x[:, column])
        moved.append(rms(context.network(shuffled) - intact))
    return pd.Series(moved, index=context.network.columns, name="importance")


def damage(context: AnalysisContext, weights: Floats, nodes: range) -> tuple[float, float]:
    """The root mean square change at the receivers, and the network's score."""
    activity = context.activity
    if np.array_equal(weights, activity.weights):
        return 0.0, context.score
    values = activity.at(nodes, weights)
    whole = nodes == activity.output_nodes
    score = context.score_of(values) if whole else context.score_with(weights)
    return rms(values - activity.at(nodes)), score
