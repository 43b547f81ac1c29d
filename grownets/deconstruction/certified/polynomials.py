"""Counterexample-guided fitting: fit, split, prove, and refit where the proof finds a miss."""

import math
from dataclasses import replace

import numpy as np

from grownets._util.interrupts import current_deadline
from grownets.deconstruction.certified.goal import Goal
from grownets.deconstruction.certified.leaf import FitGoal, Leaf
from grownets.deconstruction.certified.tree import SplitTree
from grownets.models.activations.catalogue import LINEAR
from grownets.models.domain import Domain
from grownets.models.link import Link
from grownets.models.polynomial import Polynomial
from grownets.verification.links import keepable_link, with_link_exposed
from grownets.verification.proving import Progress

# Fractions of the time limit. Shrinking ends first and fitting next, so the proof has its turn.
_SHRINKING = 0.4
_FITTING = 0.8
# A formula that misses the tolerance gets only a rough bound.
_PROVING_A_MISS = 0.05
# It only bounds the work where each refit meets a new counterexample.
_MAX_REFINEMENTS = 40


def fit_certified(wanted: Goal, max_size: int | None = None) -> Polynomial | None:
    """The smallest polynomial found within the tolerance, with its proof in `error`.

    With a `max_size`, it is None as soon as a draft passes that size, or cannot be made to fit.
    """
    space, limits, progress = wanted.space, wanted.tolerance, wanted.progress
    deadline = current_deadline()
    seconds = deadline.seconds_left
    network = with_link_exposed(wanted.network)
    deadlines = deadline.within(_FITTING * seconds), deadline.within(_SHRINKING * seconds)
    goal = FitGoal(
        network,
        network.link,
        space,
        limits,
        *deadlines,
        wanted.rng,
        wanted.exact_at,
        max_size or math.inf,
    )
    root = SplitTree(_first_leaf(goal))
    goal = root.leaf.goal
    proof = None
    for _ in range(_MAX_REFINEMENTS):
        _fit(root, progress)
        if max_size is not None and not (root.fits and root.size <= max_size):
            return None
        formula = Polynomial(
            encoding=space.encoding,
            target=network.target,
            domain=Domain(space.box),
            body=root.body(),
            link=goal.link,
            holds_inputs=True,
        )
        proof = wanted.proof(formula, proof)
        if root.fits:
            proof.run(deadline, progress, until_refuted=True)
        if not (root.fits and proof.refuted) or goal.deadline.passed:
            break
        misses = proof.worst[proof.seen > limits]
        for leaf in (node.leaf for node in root.leaves()):
            own = leaf.among(misses)
            if len(own) and not goal.deadline.long_passed:
                leaf.refine(own)
    assert proof is not None
    if max_size is None and not (proof.bound <= limits).all():
        proof.run(deadline.within(_PROVING_A_MISS * seconds), progress)
    return replace(formula, error=proof.error)


def _first_leaf(goal: FitGoal) -> Leaf:
    """A fit to the whole box. Each output keeps its last function where that saves terms."""
    space, own = goal.space, goal.network.link
    outputs = len(own.activations)

    def fitted(link: Link) -> Leaf:
        return Leaf(replace(goal, link=link), space.low, space.high, np.empty((0, len(space.low))))

    if own.softmax:
        return fitted(Link.plain(outputs, softmax=outputs > 1))
    kinds = list(keepable_link(goal.network).activations)
    linked = fitted(Link(tuple(kinds)))
    if set(kinds) == {LINEAR} or goal.network.gives_probabilities:
        return linked
    plain = fitted(Link.plain(outputs))
    for output, (bare, kept) in enumerate(zip(plain.outputs, linked.outputs, strict=True)):
        is_shorter = len(bare.terms) <= len(kept.terms) or kept.solution.worst > goal.aim
        if bare.solution.worst <= goal.aim and is_shorter:
            kinds[output] = LINEAR
    link = Link(tuple(kinds))
    return next((leaf for leaf in (plain, linked) if leaf.goal.link == link), None) or fitted(link)


def _fit(root: SplitTree, progress: Progress | None) -> None:
    """Split and shrink until every part fits, or until no more can be done."""

    def report() -> None:
        if progress is not None:
            leaves = list(root.leaves())
            progress(
                f"fitting: {root.size:,} parameters in {len(leaves)} pieces, "
                f"{max(node.leaf.error for node in leaves):.3g} times the tolerance"
            )

    while True:
        while root.split_worst():
            report()
        max_size = root.leaf.goal.max_size
        if max_size < math.inf and not (root.fits and root.size <= max_size):
            return
        if not root.fits:
            root.drop_splits_above(1.05 * root.least_error)
            for node in root.leaves():
                if not node.leaf.goal.deadline.long_passed:
                    node.leaf.polish()
            return
        for node in [node for node in root.leaves() if not node.leaf.is_shrunk]:
            node.split_to_shrink()
            for leaf in (each.leaf for each in node.leaves()):
                report()
                if not leaf.goal.deadline.long_passed:
                    leaf.shrink()
        if root.fits:
            return
