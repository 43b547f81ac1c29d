"""How the function and each unit's role changed over the stages of training."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from grownets._util.arrays import Floats, Ints
from grownets._util.errors import InputError, check_count
from grownets._util.threads import map_threads
from grownets.analysis.activity import BIAS, Activity
from grownets.analysis.context import AnalysisContext, Receiver, rms
from grownets.analysis.labels import Labelled, unused
from grownets.models.network import Network

# At this correlation, two units have about half of their variance in common.
MIN_LIKENESS = 0.7
# So many rows give a correlation to within about 0.03.
_ROWS_TO_MATCH_ON = 1000
_UNMATCHED = BIAS - 1


class Development:
    """The stages, numbered from 0, with their units named as in the analysed network.

    Pruning and evolution renumber units, so a stage's hidden units are paired with the analysed
    network's by how their values correlate. A cascade's frozen units pair exactly.
    """

    def __init__(self, context: AnalysisContext, stages: Sequence[Network], kept: Network) -> None:
        self._context = context
        self.stages = tuple(stages)
        self._kept = kept
        first_output = context.activity.output_nodes.start
        named = (context.names[BIAS], *context.names[:first_output])
        self.senders = (*named, unused("other units", named))
        """The columns of `contributions`. The last sums the units that have no pair."""
        self._pairs: dict[int, tuple[Ints, Floats]] = {}

    def __len__(self) -> int:
        return len(self.stages)

    @cached_property
    def table(self) -> Any:
        """Each stage's size, its score, and the root mean square change from the stage before."""
        rows = []
        before = None
        for stage in self.stages:
            outputs = stage(self._context.x)
            change = np.nan if before is None else rms(outputs - before)
            score = self._context.score_of(outputs)
            rows.append((stage.hidden_units, stage.parameters, score, change))
            before = outputs
        columns = ["hidden_units", "parameters", "score", "change"]
        return pd.DataFrame(rows, columns=columns).rename_axis("stage")

    @cached_property
    def chosen(self) -> int | None:
        """The stage that training kept: of those with the kept network's links, the nearest."""
        distances = {
            number: rms(_weights(stage) - _weights(self._kept))
            for number, stage in enumerate(self.stages)
            if all(map(np.array_equal, _links(stage), _links(self._kept)))
        }
        return min(distances, key=distances.__getitem__, default=None)

    @property
    def refitted(self) -> bool:
        """Whether the chosen stage's weights were trained further, as they are on a table."""
        return self.chosen is not None and not np.array_equal(
            _weights(self.stages[self.chosen]), _weights(self._kept)
        )

    def outputs(self, stage: int, x: Any = None) -> Labelled:
        """Compute the function at a stage.

        Parameters
        ----------
        stage : int
            The stage's number, from 0.
        x : data frame or array_like, optional
            Other rows than the analysed ones.

        Returns
        -------
        Labelled
            (rows, outputs)

        Examples
        --------
        >>> task = gn.load_problem("continuous-xor")
        >>> analysis = gn.analyze(gn.train(task, "cascade", seed=0), task)
        >>> analysis.development.outputs(0).shape
        (100, 1)
        """
        outputs = self._network(stage)(self._context.x if x is None else x)
        return self._context.labelled(outputs, self._context.activity.output_nodes)

    def change(self, stage: int, x: Any = None, since: int | None = None) -> Labelled:
        """Compute the function at a stage, less that at an earlier one.

        Parameters
        ----------
        stage : int
            The stage's number, from 0.
        x : data frame or array_like, optional
            Other rows than the analysed ones.
        since : int, optional
            The stage to subtract. By default, the one before.

        Returns
        -------
        Labelled
            (rows, outputs)

        Examples
        --------
        >>> task = gn.load_problem("continuous-xor")
        >>> analysis = gn.analyze(gn.train(task, "cascade", seed=0), task)
        >>> analysis.development.change(1).shape
        (100, 1)
        """
        check_count("stage", stage, int(since is None), len(self) - 1)
        now, then = (self.outputs(at, x) for at in (stage, stage - 1 if since is None else since))
        return Labelled(np.subtract(now, then), now.columns)

    def contributions(self, stage: int, output: Receiver = 0, x: Any = None) -> Labelled:
        """Compute the contributions into a receiver at a stage.

        Parameters
        ----------
        stage : int
            The stage's number, from 0.
        output : int or str, default 0
            An output's index, or the name of any receiving unit, such as "h3".
        x : data frame or array_like, optional
            Other rows than the analysed ones.

        Returns
        -------
        Labelled
            (rows, senders), with zeros for a unit that does not exist at that stage.

        Examples
        --------
        >>> task = gn.load_problem("continuous-xor")
        >>> analysis = gn.analyze(gn.train(task, "cascade", seed=0), task)
        >>> analysis.development.contributions(1).columns[-1]
        'other units'
        """
        activity = self._activity(stage, x)
        known_as = self._paired(stage)[0]
        table = np.zeros((len(self.senders), len(activity.x)))
        for node in np.flatnonzero(known_as == self._context.receiver(output)).tolist():
            senders = known_as[activity.senders[activity.links_into(node)]]
            for sender, values in zip(senders, activity.contributions(node).T, strict=True):
                # The bias and the unmatched units are numbered to land first and last.
                table[sender + 1] += values
        return Labelled(table.T, self.senders)

    def effect(self, stage: int, unit: str, x: Any = None) -> Labelled:
        """Compute a sender's total effect on the outputs at a stage.

        Parameters
        ----------
        stage : int
            The stage's number, from 0.
        unit : str
            The sender's name.
        x : data frame or array_like, optional
            Other rows than the analysed ones.

        Returns
        -------
        Labelled
            (rows, outputs), with zeros if the unit does not exist at that stage.

        Examples
        --------
        >>> task = gn.load_problem("continuous-xor")
        >>> analysis = gn.analyze(gn.train(task, "cascade", seed=0), task)
        >>> effect = analysis.development.effect(1, "h1")
        """
        activity = self._activity(stage, x)
        effect = _total_effect(activity, self._nodes_of(stage, unit))
        return self._context.labelled(effect, self._context.activity.output_nodes)

    def role(self, unit: str, output: Receiver = 0) -> Any:
        """Follow one unit through the stages that have it.

        Parameters
        ----------
        unit : str
            The sender's name.
        output : int or str, default 0
            An output's index, or the name of any receiving unit, such as "h3".

        Returns
        -------
        DataFrame
            For each stage: the unit's correlation with its final self (`likeness`), its `weight`
            into the receiver, and the root mean square of its `contribution` there and of its
            `total` effect.

        Examples
        --------
        >>> task = gn.load_problem("continuous-xor")
        >>> analysis = gn.analyze(gn.train(task, "cascade", seed=0), task)
        >>> weights = analysis.development.role("h1").weight
        """
        receiver = self._context.receiver(output)
        present = [stage for stage in range(len(self)) if len(self._nodes_of(stage, unit))]

        def row(stage: int) -> tuple[float, ...]:
            activity = self._activity(stage, None)
            known_as, likeness = self._paired(stage)
            [node] = self._nodes_of(stage, unit)
            link = (activity.senders == node) & (known_as[activity.receivers] == receiver)
            weight = float(activity.weights[link].sum())
            contribution = weight * activity.sent(np.array([node]))
            return likeness[node], weight, rms(contribution), rms(_total_effect(activity, [node]))

        columns = ["likeness", "weight", "contribution", "total"]
        return pd.DataFrame(map_threads(row, present), pd.Index(present, name="stage"), columns)

    def _network(self, stage: int) -> Network:
        check_count("stage", stage, 0, len(self) - 1)
        return self.stages[stage]

    def _activity(self, stage: int, x: Any) -> Activity:
        network = self._network(stage)
        return Activity(network, self._context.x if x is None else network.matrix(x))

    def _nodes_of(self, stage: int, unit: str) -> list[int]:
        node = self._context.sender(unit)
        return [BIAS] if node == BIAS else np.flatnonzero(self._paired(stage)[0] == node).tolist()

    @cached_property
    def _sample(self) -> Activity:
        return self._context.sample(_ROWS_TO_MATCH_ON).activity

    def _paired(self, stage: int) -> tuple[Ints, Floats]:
        """For each of the stage's nodes, bias last: the analysed network's, and their likeness."""
        if stage not in self._pairs:
            self._pairs[stage] = _pair(self._activity(stage, self._sample.x), self._sample)
        return self._pairs[stage]


def check_stages(stages: Sequence[Network], network: Network) -> None:
    for stage in stages:
        if not isinstance(stage, Network) or (
            (stage.encoding, stage.target) != (network.encoding, network.target)
        ):
            raise InputError("each stage must be a network with the same inputs and outputs")


def _total_effect(activity: Activity, senders: list[int]) -> Floats:
    """What the outputs lose when every link from these senders is cut."""
    weights = activity.without(np.isin(activity.senders, senders))
    return activity.outputs - activity.at(activity.output_nodes, weights)


def _links(network: Network) -> tuple[Any, ...]:
    return network.start, network.source, network.weight != 0, network.wiring.table


def _weights(network: Network) -> Floats:
    return np.append(network.weight, network.bias)


def _pair(then: Activity, now: Activity) -> tuple[Ints, Floats]:
    features = now.network.features
    hidden = then.network.hidden_units
    known_as = np.r_[:features, np.full(hidden, _UNMATCHED), now.output_nodes, BIAS]
    likeness = np.ones(len(known_as))
    values = [each.values[features : each.output_nodes.start] for each in (then, now)]
    alike = np.abs(_standard(values[0]) @ _standard(values[1]).T)
    # Squaring prefers one exact match to two loose ones. Ties go to units in the same position.
    apart = np.abs(np.subtract.outer(*(np.arange(len(each)) for each in values)))
    for old, new in zip(*linear_sum_assignment(1e-9 * apart - alike**2), strict=True):
        if alike[old, new] >= MIN_LIKENESS:
            known_as[features + old] = features + new
            likeness[features + old] = alike[old, new]
    return known_as, likeness.clip(max=1.0)


def _standard(values: Floats) -> Floats:
    """Each row centred and scaled to length 1. Constant rows are not centred, so they match."""
    finite = np.where(np.isfinite(values), values, 0.0)
    varies = np.ptp(finite, axis=1, keepdims=True) > 0
    centred = np.where(varies, finite - finite.mean(axis=1, keepdims=True), 1.0)
    return np.asarray(centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-300))


def evenly(count: int, limit: int) -> list[int]:
    """At most `limit` of range(count), evenly spread, with the first and the last."""
    return [round(at) for at in np.linspace(0, count - 1, min(count, limit))]
