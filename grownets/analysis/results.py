"""`Analysis`, which offers the results of the other modules as documented methods."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from grownets._util.arrays import Floats, as_floats
from grownets._util.errors import check_choice
from grownets.analysis import generalization, lesions
from grownets.analysis.activity import BIAS
from grownets.analysis.components import Components, components, known_effects
from grownets.analysis.context import AnalysisContext, Receiver
from grownets.analysis.development import Development
from grownets.analysis.factors import Factors, over_outputs, over_stages
from grownets.analysis.labels import Labelled
from grownets.analysis.lesions import Rebuilding, Variant
from grownets.analysis.naming import Name, name_of
from grownets.analysis.ranks import KEPT_WITHIN, Reduction, least_rank, rank_table
from grownets.data.problem import Problem
from grownets.data.tasks import Rule
from grownets.models.network import Network
from grownets.models.sampling import PROBE_MARGIN


class Analysis:
    """The contributions, lesions, components and development of one network.

    `analyze` makes one. A sender is an input, a hidden unit or the bias. A receiver is a hidden
    unit or an output.

    Attributes
    ----------
    network : Network
        The analysed network.
    x : ndarray
        The analysed rows.
    inputs, hidden, outputs : tuple of str
        The names of its nodes.
    stages : tuple of Network
        The network at each stage of training.
    kept : Network
        The network that training kept.
    stage : int or None
        The stage that is analysed in its place, if any.
    problem : Problem or None
        The problem that the rows come from, if there is one.
    context : AnalysisContext
        The network's activity on the rows, from which the results are computed.

    Examples
    --------
    >>> task = gn.load_problem("continuous-xor")
    >>> analysis = gn.analyze(gn.train(task, "cascade", seed=0), task)
    >>> analysis.score > 0.9
    True
    """

    def __init__(
        self,
        context: AnalysisContext,
        problem: Problem | None,
        stages: Sequence[Network],
        kept: Network,
        stage: int | None,
    ) -> None:
        self.context = context
        self.problem = problem
        self.stages = tuple(stages)
        self.kept = kept
        self.stage = stage
        self.network = context.network
        self.x = context.x
        first_output = context.activity.output_nodes.start
        self.inputs = context.names[: self.network.features]
        self.hidden = context.names[self.network.features : first_output]
        self.outputs = context.names[first_output:BIAS]

    def __repr__(self) -> str:
        sizes = f"{len(self.hidden)} hidden units, {len(self.stages)} stages, {len(self.x)} rows"
        return f"<Analysis: {sizes}>"

    @property
    def score(self) -> float:
        """The intact network's accuracy or R² on the analysed rows."""
        return self.context.score

    def sample(self, rows: int) -> "Analysis":
        """Analyse a sample of the rows, drawn by the seed.

        Parameters
        ----------
        rows : int
            The largest number of rows to keep.

        Returns
        -------
        Analysis

        Examples
        --------
        >>> task = gn.load_problem("continuous-xor")
        >>> analysis = gn.analyze(gn.train(task, "cascade", seed=0), task)
        >>> len(analysis.sample(20).x)
        20
        """
        context, problem = sampled(self.context, self.problem, rows)
        return Analysis(context, problem, self.stages, self.kept, self.stage)

    def contributions(self, output: Receiver = 0, x: Any = None) -> Labelled:
        """Compute each sender's value times its weight into a receiver.

        Parameters
        ----------
        output : int or str, default 0
            An output's index, or the name of any receiving unit, such as "h3".
        x : data frame or array_like, optional
            Other rows than the analysed ones.

        Returns
        -------
        Labelled
            A (rows, senders) array with named columns. The bias is first.

        Examples
        --------
        >>> task = gn.load_problem("continuous-xor")
        >>> analysis = gn.analyze(gn.train(task, "cascade", seed=0), task)
        >>> analysis.contributions().columns[:3]
        ('bias', 'x1', 'x2')
        """
        node = self.context.receiver(output)
        return Labelled(self.context.on(x).contributions(node), self.context.senders_of(node))

    def net_input(self, output: Receiver = 0, x: Any = None) -> Floats:
        """Sum the contributions into a receiver.

        Parameters
        ----------
        output : int or str, default 0
            An output's index, or the name of any receiving unit, such as "h3".
        x : data frame or array_like, optional
            Other rows than the analysed ones.

        Returns
        -------
        ndarray
            One value for each row.

        Examples
        --------
        >>> task = gn.load_problem("continuous-xor")
        >>> analysis = gn.analyze(gn.train(task, "cascade", seed=0), task)
        >>> analysis.net_input().shape
        (100,)
        """
        return np.asarray(self.contributions(output, x).sum(axis=1))

    def values(self, output: Receiver | None = None, x: Any = None) -> Labelled:
        """Compute what the net input becomes. Outputs are as `network(x)` gives them.

        Parameters
        ----------
        output : int or str, optional
            An output's index, or the name of any receiving unit. By default, all outputs.
        x : data frame or array_like, optional
            Other rows than the analysed ones.

        Returns
        -------
        Labelled
            A (rows, receivers) array with named columns.

        Examples
        --------
        >>> task = gn.load_problem("continuous-xor")
        >>> analysis = gn.analyze(gn.train(task, "cascade", seed=0), task)
        >>> analysis.values("h1").shape
        (100, 1)
        """
        nodes = self.context.receivers(output)
        return self.context.labelled(self.context.on(x).at(nodes).copy(), nodes)

    def lesion(
        self, links: Iterable[tuple[str, Receiver]], output: Receiver | None = None
    ) -> Variant:
        """Cut some links, without retraining.

        Parameters
        ----------
        links : iterable of (sender, receiver)
            The links to cut.
        output : int or str, optional
            An output's index, or the name of any receiving unit. By default, all outputs.

        Returns
        -------
        Variant
            The changed network, its score, and the effect on `output`.

        Examples
        --------
        >>> task = gn.load_problem("continuous-xor")
        >>> analysis = gn.analyze(gn.train(task, "cascade", seed=0), task)
        >>> damaged = analysis.lesion([("x1", "h1"), ("bias", 0)])
        """
        weights = self.context.activity.without(lesions.named_links(self.context, links))
        return lesions.variant(self.context, weights, self.context.receivers(output))

    def without(self, unit: str, kind: str = "total", output: Receiver | None = None) -> Variant:
        """Cut the links that leave a hidden unit or an input.

        Parameters
        ----------
        unit : str
            The sender's name.
        kind : {"total", "direct", "indirect"}
            Direct links enter `output`, and indirect ones enter the hidden units before it.
        output : int or str, optional
            An output's index, or the name of any receiving unit. By default, all outputs.

        Returns
        -------
        Variant
            The changed network, its score, and the effect on `output`.

        Examples
        --------
        >>> task = gn.load_problem("continuous-xor")
        >>> analysis = gn.analyze(gn.train(task, "cascade", seed=0), task)
        >>> analysis.without("h1").score < analysis.score
        True
        """
        activity = self.context.activity
        nodes = self.context.receivers(output)
        cut = lesions.links_of_effect(activity, self.context.sender(unit), kind, nodes)
        return lesions.variant(self.context, activity.without(cut), nodes)

    def effects(self, output: Receiver | None = None) -> Any:
        """Measure the direct, indirect and total effect of every sender.

        Parameters
        ----------
        output : int or str, optional
            An output's index, or the name of any receiving unit. By default, all outputs.

        Returns
        -------
        DataFrame
            For each sender, the root mean square of each effect, and the score without it.

        Examples
        --------
        >>> task = gn.load_problem("continuous-xor")
        >>> analysis = gn.analyze(gn.train(task, "cascade", seed=0), task)
        >>> strongest = analysis.effects().total.idxmax()
        """
        return lesions.effects(self.context, self.context.receivers(output))

    def links(self, into: Receiver | None = None, rows: int | None = None) -> Any:
        """Cut each link and bias in turn, and rank them by the damage.

        Parameters
        ----------
        into : int or str, optional
            Try only the links into this receiver.
        rows : int, optional
            The size of the sample. By default, one is drawn only if links and rows are many.

        Returns
        -------
        DataFrame
            The most damaging loss is first. `attrs["rows"]` holds the number of rows used.

        Examples
        --------
        >>> task = gn.load_problem("continuous-xor")
        >>> analysis = gn.analyze(gn.train(task, "cascade", seed=0), task)
        >>> list(analysis.links().columns)
        ['sender', 'receiver', 'weight', 'change', 'score_lost']
        """
        return lesions.ranked_links(self.context, into, rows)

    def rebuild(
        self, output: Receiver | None = None, order: Sequence[str] | None = None
    ) -> Rebuilding:
        """Start from the bias alone, and restore the direct effects one sender at a time.

        Parameters
        ----------
        output : int or str, optional
            An output's index, or the name of any receiving unit. By default, all outputs.
        order : sequence of str, optional
            The senders to restore. By default, all in the network's order.

        Returns
        -------
        Rebuilding
            The network after each step, and a table of their scores.

        Examples
        --------
        >>> task = gn.load_problem("continuous-xor")
        >>> analysis = gn.analyze(gn.train(task, "cascade", seed=0), task)
        >>> analysis.rebuild().table.index[0]
        'bias'
        """
        return lesions.rebuild(self.context, self.context.receivers(output), order)

    @cached_property
    def importance(self) -> Any:
        """Permutation importance: the root mean square change if each column is shuffled."""
        return lesions.importance(self.context)

    def ranks(self, output: Receiver | None = None) -> Any:
        """Score the best approximation of the contributions at every rank.

        Parameters
        ----------
        output : int or str, optional
            An output's index, or the name of any receiving unit. By default, all outputs.

        Returns
        -------
        DataFrame
            For each rank: its fraction of the sum of squares (`share`), the root mean square
            `change` that it makes, and the `score`.

        Examples
        --------
        >>> task = gn.load_problem("continuous-xor")
        >>> analysis = gn.analyze(gn.train(task, "cascade", seed=0), task)
        >>> scores = analysis.ranks().score
        """
        return rank_table(self.context, self.context.receivers(output))

    def least_rank(self, output: Receiver | None = None, tolerance: float = KEPT_WITHIN) -> int:
        """Find the lowest rank that scores about as well as the network.

        Parameters
        ----------
        output : int or str, optional
            An output's index, or the name of any receiving unit. By default, all outputs.
        tolerance : float, default 0.005
            How much of the score may be lost.

        Returns
        -------
        int

        Examples
        --------
        >>> task = gn.load_problem("continuous-xor")
        >>> analysis = gn.analyze(gn.train(task, "cascade", seed=0), task)
        >>> analysis.least_rank() >= 1
        True
        """
        return least_rank(self.ranks(output), tolerance)

    def reduced(self, rank: int, output: Receiver | None = None) -> Variant:
        """Replace the contributions by their best approximation of a lower rank.

        Parameters
        ----------
        rank : int
            The number of singular vectors to keep.
        output : int or str, optional
            An output's index, or the name of any receiving unit. By default, all outputs.

        Returns
        -------
        Variant
            The changed network, its score, and the effect on `output`.

        References
        ----------
        Takane, Oshima-Takane and Shultz, "Approximations of Nonlinear Functions by Feed-Forward
        Neural Networks".

        Examples
        --------
        >>> task = gn.load_problem("continuous-xor")
        >>> analysis = gn.analyze(gn.train(task, "cascade", seed=0), task)
        >>> network = analysis.reduced(2).network
        """
        nodes = self.context.receivers(output)
        weights = Reduction(self.context.activity, nodes).weights(rank)
        return lesions.variant(self.context, weights, nodes)

    @cached_property
    def development(self) -> Development:
        """How the function and the units changed in training. A bare network has one stage."""
        return Development(self.context, self.stages or (self.network,), self.kept)

    def pca(self, output: Receiver = 0, center: bool = True) -> Components:
        """Find the principal components of the contributions, which are not standardised.

        Parameters
        ----------
        output : int or str, default 0
            An output's index, or the name of any receiving unit, such as "h3".
        center : bool, default True
            Whether to subtract each contribution's mean first.

        Returns
        -------
        Components
            Their scores, loadings and fractions of the variance.

        References
        ----------
        Takane, Oshima-Takane and Shultz, "Approximations of Nonlinear Functions by Feed-Forward
        Neural Networks".

        Examples
        --------
        >>> task = gn.load_problem("continuous-xor")
        >>> analysis = gn.analyze(gn.train(task, "cascade", seed=0), task)
        >>> analysis.pca().scores.columns[0]
        'PC1'
        """
        known = known_effects(self.context, []) if center else None
        return components(self.context, self.context.receiver(output), known, "PC")

    def constrained_pca(self, output: Receiver = 0, known: Any = None) -> Components:
        """Find the principal components after regressing out the bias and known effects.

        Parameters
        ----------
        output : int or str, default 0
            An output's index, or the name of any receiving unit, such as "h3".
        known : sequence of str, table or callable, optional
            Senders' names, a table with a row for each row, or a function of x. By default, the
            inputs.

        Returns
        -------
        Components
            Their scores, loadings and fractions of the variance.

        References
        ----------
        Takane, Oshima-Takane and Shultz, "Approximations of Nonlinear Functions by Feed-Forward
        Neural Networks".

        Examples
        --------
        >>> task = gn.load_problem("continuous-xor")
        >>> analysis = gn.analyze(gn.train(task, "cascade", seed=0), task)
        >>> analysis.constrained_pca().scores.columns[0]
        'CPC1'
        """
        effects = known_effects(self.context, known)
        return components(self.context, self.context.receiver(output), effects, "CPC")

    def parafac(
        self, rank: int = 2, over: str = "outputs", output: Receiver = 0, center: bool = True
    ) -> Factors:
        """Find factors common to several sets of contributions, by CP decomposition.

        Parameters
        ----------
        rank : int, default 2
            The number of factors.
        over : {"outputs", "stages"}
            The contributions into all outputs, or those into `output` at all stages.
        output : int or str, default 0
            An output's index, or the name of any receiving unit, such as "h3".
        center : bool, default True
            Whether to subtract each contribution's mean first.

        Returns
        -------
        Factors
            Their scores, loadings, weights and fit.

        References
        ----------
        Harshman, "Foundations of the PARAFAC Procedure", 1970.

        Examples
        --------
        >>> task = gn.load_problem("continuous-xor")
        >>> analysis = gn.analyze(gn.train(task, "cascade", seed=0), task)
        >>> analysis.parafac(2, over="stages").scores.columns
        ('F1', 'F2')
        """
        check_choice("over", over, ("outputs", "stages"))
        if over == "stages":
            return over_stages(self.context, self.development, output, rank, center)
        return over_outputs(self.context, rank, center)

    def name(self, what: Any, terms: int = 3, degree: int = 3) -> Name:
        """Describe a unit, or any values, by a short polynomial of the inputs.

        Parameters
        ----------
        what : str or array_like
            A unit's name, or one value for each row.
        terms : int, default 3
            The largest number of products.
        degree : int, default 3
            The largest number of factors in a product.

        Returns
        -------
        Name
            The text, and its R² as it is printed.

        Examples
        --------
        >>> task = gn.load_problem("continuous-xor")
        >>> analysis = gn.analyze(gn.train(task, "cascade", seed=0), task)
        >>> text = analysis.name("h1").text
        """
        values = self.values(what)[what] if isinstance(what, str) else as_floats(what, "values")
        return name_of(self.context, values, terms, degree)

    def generalization(self, truth: Rule | None = None, margin: float = PROBE_MARGIN) -> Any:
        """Score the network at, between and beyond the rows.

        Parameters
        ----------
        truth : callable, optional
            It takes x and gives the true values or labels. By default, the task's own rule.
        margin : float, default 0.25
            With `truth`, how far "beyond" reaches, as a fraction of each input's range.

        Returns
        -------
        DataFrame
            The number of points, the score and the error in each region.

        Examples
        --------
        >>> task = gn.load_problem("continuous-xor")
        >>> analysis = gn.analyze(gn.train(task, "cascade", seed=0), task)
        >>> list(analysis.generalization().index)
        ['at', 'between', 'beyond']
        """
        if truth is None:
            return generalization.of_task(self.context, self.problem)
        return generalization.of_function(self.context, self.problem, truth, margin)


def sampled(
    context: AnalysisContext, problem: Problem | None, rows: int
) -> tuple[AnalysisContext, Problem | None]:
    chosen = context.drawn(rows)
    return context.sample(rows), None if problem is None else problem.subset(chosen)
