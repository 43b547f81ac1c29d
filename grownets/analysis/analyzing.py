"""`analyze`, and the methods of what it returns."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from grownets._util.arrays import Floats, as_floats
from grownets._util.errors import InputError, check_choice, check_count
from grownets._util.interrupts import interruptible
from grownets.analysis import generalization, lesions, matching
from grownets.analysis.activity import BIAS
from grownets.analysis.components import Components, components, known_effects
from grownets.analysis.development import Development, check_stages
from grownets.analysis.factors import Factors, parafac
from grownets.analysis.labels import Labelled
from grownets.analysis.lesions import Rebuilding, Variant
from grownets.analysis.naming import Name, name_of
from grownets.analysis.ranks import KEPT_WITHIN, Reduction, least_rank, rank_table
from grownets.analysis.subject import Receiver, Subject
from grownets.data.probes import MARGIN
from grownets.data.problem import Problem
from grownets.data.tasks import Rule
from grownets.models.network import Network
from grownets.trainers.training import Result

MAX_FACTORED_STAGES = 24


@interruptible()
def analyze(
    model: Result | Network,
    problem: Any,
    *,
    stages: Sequence[Network] | None = None,
    stage: int | None = None,
    rows: int | None = None,
    seed: int = 0,
) -> "Analysis":
    """Look inside a training result, or a bare network, as it works on a Problem's rows.

    A DataFrame, an array or a Box can stand in for the Problem. They have no targets, so scores
    then measure agreement with the intact network. `rows` limits the analysis to a random sample.
    `stage` analyses that stage in place of the network that training kept.
    """
    check_count("seed", seed, 0)
    network = model.network if isinstance(model, Result) else model
    if not isinstance(network, Network):
        raise InputError(f"expected a training result or a network, not a {type(model).__name__}")
    if stages is None:
        stages = model.stages if isinstance(model, Result) else ()
    check_stages(stages, network)
    x = matching.rows_for(network, problem, seed)
    if isinstance(problem, Problem):
        network, *stages = (matching.with_names_of(problem, each) for each in (network, *stages))
    kept = network
    if stage is not None:
        if not stages:
            raise InputError("this network comes with no stages to choose from")
        check_count("stage", stage, 0, len(stages) - 1)
        network = stages[stage]
    if isinstance(problem, Problem):
        targets, classifies = matching.targets_for(network, problem), problem.labels is not None
    else:
        problem, classifies = None, network.classes is not None or network.softmax
        targets = network(x)
    subject = Subject(network, x, targets, classifies, seed)
    if rows is not None:
        subject, problem = _sampled(subject, problem, rows)
    if not np.isfinite(subject.activity.values).all():
        network(x)  # Names a gap that the network cannot fill.
        raise InputError("the network's units are not finite on all of these rows")
    return Analysis(subject, problem, stages, kept, stage)


class Analysis:
    """Wherever a method takes `output`, that is an output's index or the name of any receiving
    unit, such as "h3"; None stands for all outputs. `x` stands for other rows than the analysed.
    """

    def __init__(
        self,
        subject: Subject,
        problem: Problem | None,
        stages: Sequence[Network],
        kept: Network,
        stage: int | None,
    ) -> None:
        self.kept, self.stage = kept, stage
        """The network that training kept, and the stage that is analysed in its place, if any."""
        self.subject, self.problem, self.stages = subject, problem, tuple(stages)
        self.network, self.x = subject.network, subject.x
        first_output = subject.activity.output_nodes.start
        self.inputs = subject.names[: self.network.features]
        self.hidden = subject.names[self.network.features : first_output]
        self.outputs = subject.names[first_output:BIAS]

    def __repr__(self) -> str:
        sizes = f"{len(self.hidden)} hidden units, {len(self.stages)} stages, {len(self.x)} rows"
        return f"<Analysis: {sizes}>"

    @property
    def score(self) -> float:
        """The intact network's accuracy or R² on the analysed rows."""
        return self.subject.score

    def sample(self, rows: int) -> "Analysis":
        """The analysis of at most that many rows, drawn by the seed."""
        subject, problem = _sampled(self.subject, self.problem, rows)
        return Analysis(subject, problem, self.stages, self.kept, self.stage)

    def contributions(self, output: Receiver = 0, x: Any = None) -> Labelled:
        """(rows, senders): each sender's value times its weight, with the bias first."""
        node = self.subject.receiver(output)
        return Labelled(self.subject.on(x).contributions(node), self.subject.senders_of(node))

    def net_input(self, output: Receiver = 0, x: Any = None) -> Floats:
        """The sum of the contributions."""
        return np.asarray(self.contributions(output, x).sum(axis=1))

    def values(self, output: Receiver | None = None, x: Any = None) -> Labelled:
        """(rows, receivers): what the net input becomes. Outputs are as `network(x)` gives them."""
        nodes = self.subject.receivers(output)
        return self.subject.labelled(self.subject.on(x).at(nodes).copy(), nodes)

    def lesion(
        self, links: Iterable[tuple[str, Receiver]], output: Receiver | None = None
    ) -> Variant:
        """Cut these (sender, receiver) links."""
        weights = self.subject.activity.without(lesions.named_links(self.subject, links))
        return lesions.variant(self.subject, weights, self.subject.receivers(output))

    def without(self, unit: str, kind: str = "total", output: Receiver | None = None) -> Variant:
        """Cut a hidden unit's or an input's "direct" links, its "indirect" ones, or both."""
        activity, nodes = self.subject.activity, self.subject.receivers(output)
        cut = lesions.links_of_effect(activity, self.subject.sender(unit), kind, nodes)
        return lesions.variant(self.subject, activity.without(cut), nodes)

    def effects(self, output: Receiver | None = None) -> Any:
        """For each sender, the root mean square of each kind of effect, and the score without."""
        return lesions.effects(self.subject, self.subject.receivers(output))

    def links(self, into: Receiver | None = None, rows: int | None = None) -> Any:
        """Every link and bias, or those into one unit, with the most damaging loss first.

        Where links and rows are many, a sample is used: `attrs["rows"]` says how large.
        """
        return lesions.ranked_links(self.subject, into, rows)

    def rebuild(
        self, output: Receiver | None = None, order: Sequence[str] | None = None
    ) -> Rebuilding:
        """Start from the bias alone, and restore the direct effects one sender at a time."""
        return lesions.rebuild(self.subject, self.subject.receivers(output), order)

    @cached_property
    def importance(self) -> Any:
        """For each input column, the root mean square change in the outputs if it is shuffled."""
        return lesions.importance(self.subject)

    def ranks(self, output: Receiver | None = None) -> Any:
        """For each rank: its share of the contributions, the change it makes, and the score."""
        return rank_table(self.subject, self.subject.receivers(output))

    def least_rank(self, output: Receiver | None = None, tolerance: float = KEPT_WITHIN) -> int:
        """The least rank whose score is within `tolerance` of the network's."""
        return least_rank(self.ranks(output), tolerance)

    def reduced(self, rank: int, output: Receiver | None = None) -> Variant:
        """The network with the contributions replaced by their best approximation of that rank."""
        nodes = self.subject.receivers(output)
        weights = Reduction(self.subject.activity, nodes).weights(rank)
        return lesions.variant(self.subject, weights, nodes)

    @cached_property
    def development(self) -> Development:
        """A bare network has one stage: itself."""
        return Development(self.subject, self.stages or (self.network,), self.kept)

    def pca(self, output: Receiver = 0, center: bool = True) -> Components:
        """Principal components of the contributions, which are not standardised."""
        known = known_effects(self.subject, []) if center else None
        return components(self.subject, self.subject.receiver(output), known, "PC")

    def constrained_pca(self, output: Receiver = 0, known: Any = None) -> Components:
        """The same after regressing out the bias and `known`: by default, the inputs.

        `known` may be senders' names, a table with a row for each row, or a function of x.
        """
        effects = known_effects(self.subject, known)
        return components(self.subject, self.subject.receiver(output), effects, "CPC")

    def parafac(
        self, rank: int = 2, over: str = "outputs", output: Receiver = 0, center: bool = True
    ) -> Factors:
        """Factors common to the contributions into all "outputs", or into one at all "stages"."""
        check_choice("over", over, ("outputs", "stages"))
        if over == "stages":
            history = self.development
            stages = evenly(len(history), MAX_FACTORED_STAGES)
            slices, index = partial(history.slices, stages, output), pd.Index(stages, name="stage")
            return parafac(self.subject, slices, history.senders, index, rank, center)
        activity, outputs = self.subject.activity, self.subject.activity.output_nodes
        senders = np.unique(activity.senders[activity.receivers >= outputs.start])

        def by_output(x: Floats) -> Iterator[Floats]:
            sent = self.subject.on(None if x is self.x else x).sent(senders)
            for links in map(activity.links_into, outputs):
                weights = np.zeros(len(senders))
                weights[np.searchsorted(senders, activity.senders[links])] = activity.weights[links]
                yield sent * weights

        names = [self.subject.names[node] for node in senders]
        index = pd.Index(self.outputs, name="output")
        return parafac(self.subject, by_output, names, index, rank, center)

    def name(self, what: Any, terms: int = 3, degree: int = 3) -> Name:
        """A short polynomial for a unit, given by name, or for any values, one for each row."""
        values = self.values(what)[what] if isinstance(what, str) else as_floats(what, "values")
        return name_of(self.subject, values, terms, degree)

    def generalization(self, truth: Rule | None = None, margin: float = MARGIN) -> Any:
        """The score and error at, between and beyond the rows, against a task's own rule.

        Or against `truth`, which takes x and gives values or labels, out to `margin` of each range.
        """
        if truth is None:
            return generalization.of_task(self.subject, self.problem)
        return generalization.of_function(self.subject, self.problem, truth, margin)


def _sampled(
    subject: Subject, problem: Problem | None, rows: int
) -> tuple[Subject, Problem | None]:
    chosen = subject.drawn(rows)
    return subject.sample(rows), None if problem is None else problem.subset(chosen)


def evenly(count: int, most: int) -> list[int]:
    """At most `most` of range(count), evenly spread, with the first and the last."""
    return [round(at) for at in np.linspace(0, count - 1, min(count, most))]
