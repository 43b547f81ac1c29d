"""Blending networks with boosted trees, by how they do on the validation rows."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from grownets._util.arrays import Floats
from grownets.optim.dataset import Dataset
from grownets.trainers.contract import Step
from grownets.trainers.fitting import Effort
from grownets.trainers.table_job import TableJob
from grownets.trainers.teacher.networks import NetworkEnsemble, NetworkTrainer
from grownets.trainers.teacher.trees import Trees, boost, tree_work

MAX_ROWS = 12_000
"""Work is limited, so more rows would leave too few epochs."""

# The trees' work, as a fraction of the networks'. Fewer trees than this are too coarse to help.
_TREE_WORK = 0.3
_MIN_TREES = 50
# On the ablation's small tables trees lose to networks, and a few validation rows cannot show it.
# So they are not tried on those, and the prior against them fades as the validation rows grow.
_MIN_VALIDATION_ROWS = 30
_PRIOR_ROWS = 400
# With less weight than this, trees are not worth their time.
_MIN_TREE_WEIGHT = 0.1


@dataclass(frozen=True)
class Ensemble:
    """Gives standardised values or probabilities for encoded rows."""

    networks: NetworkEnsemble
    trees: Trees | None = None
    tree_weight: float = 0.0

    def __call__(self, x: Floats) -> Floats:
        outputs = self.networks(x)
        if self.trees is None:
            return outputs
        return outputs + self.tree_weight * (self.trees(x) - outputs)

    def refitted(self, rng: np.random.Generator, effort: Effort, work: float) -> "Ensemble":
        """The same blend, trained on the validation rows too."""
        job = self.networks.job
        trees = self.trees
        if trees is not None:
            data = job.training.joined(job.validation)
            trees = boost(data, job.link, len(trees), rng, rate=trees.rate)
            # Trees that the time limit cut short would be worse than the old ones.
            trees = max(trees, self.trees or trees, key=len)
        return replace(self, networks=self.networks.refitted(effort, work), trees=trees)


def rows_to_learn(job: TableJob, rng: np.random.Generator) -> Dataset:
    """The training rows, or a sample of them."""
    if len(job.training) <= MAX_ROWS:
        return job.training
    return job.training.subset(rng.choice(len(job.training), MAX_ROWS, replace=False))


def train_ensemble(
    job: TableJob,
    data: Dataset,
    rng: np.random.Generator,
    effort: Effort,
    work: float,
    activations: Sequence[str],
) -> Generator[Step, None, Ensemble]:
    """Yields each network as it is trained. The networks take about `work`."""
    networks = yield from NetworkTrainer(job, data, rng, effort, work).train(activations)
    count = int(_TREE_WORK * work / tree_work(data))
    if len(job.validation) < _MIN_VALIDATION_ROWS or count < _MIN_TREES:
        return Ensemble(networks)
    validation = job.validation.subset(slice(MAX_ROWS))
    trees = boost(data, job.link, count, rng, validation)
    weight = _tree_weight(validation, networks(validation.x), trees(validation.x))
    return Ensemble(networks, trees, weight) if weight >= _MIN_TREE_WEIGHT else Ensemble(networks)


def _tree_weight(validation: Dataset, networks: Floats, trees: Floats) -> float:
    """The posterior mean. The likelihood is Gaussian, and tempered as in `selection_score`."""
    weights = np.linspace(0, 1, 40, endpoint=False)
    blends = (networks + weight * (trees - networks) for weight in weights)
    losses = np.array([validation.mean_square((each - validation.y).T) for each in blends])
    rows = len(validation)
    logs = _PRIOR_ROWS / rows * np.log1p(-weights) - rows / 4 * np.log(losses + 1e-300)
    return float(np.average(weights, weights=np.exp(logs - logs.max())))
