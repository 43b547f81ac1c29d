"""The jobs whose rows have targets: generalising from a table, and memorising a task."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from grownets._util.arrays import Bools, Floats
from grownets._util.errors import InputError
from grownets._util.interrupts import check_time
from grownets.data.logarithms import learn_encoding
from grownets.data.metrics import MIN_ROWS_TO_LEARN, SOLVED_WITHIN, class_counts
from grownets.data.problem import Problem
from grownets.data.weights import mean, variance, with_mean_one
from grownets.models.activations.catalogue import LINEAR, LOGISTIC
from grownets.models.domain import Domain
from grownets.models.encoding import Encoding
from grownets.models.link import Link
from grownets.models.network import Network, Unit
from grownets.models.surgery import on_features, with_scaled_outputs
from grownets.optim.dataset import Dataset
from grownets.optim.losses import NO_LINK, SIGMOID_LINK, SOFTMAX_LINK, errors, link_code
from grownets.trainers.contract import Assessment, Job


class TableJob(Job):
    """`training` and `validation` are the encoded rows. `validation` may be empty.

    Their arrays are column-major. Regression targets are standardised, and
    classes are 0/1. The loss is the weighted mean squared error of the values or the probabilities.
    """

    def __init__(self, problem: Problem, validation: Bools, start: Network | None = None) -> None:
        self.outputs = problem.targets.shape[1]
        self.classifies = problem.target.classes is not None
        self.exhaustive = problem.exhaustive
        self.link = NO_LINK
        self.resolution = 1e-7
        self.evenness = 1.0
        """What a row tells, against a row of even classes: 0.08 if one of two classes has 2%."""
        self.rarest_variance = 1.0
        """The rarest class's variance as a fraction of the mean. Margins shrink with it."""
        self._problem = problem
        self._offset, self._scale = np.zeros(self.outputs), np.ones(self.outputs)
        if self.classifies:
            self.link = link_code(self.outputs)
            # The loss is a mean over the outputs, so each mistake counts for less among many.
            self.resolution = 1e-3 / max(self.outputs, 2)
            if validation.any():
                self._allow_for_rare_classes(class_counts(problem.targets[~validation]))
        else:
            spread = np.sqrt(variance(problem.targets, problem.weights))
            self._scale = np.where(np.ptp(problem.targets, axis=0) > 0, spread, 1.0)
            # An offset would turn the zero output bias of a given network into a rounding error.
            self._offset = mean(problem.targets, problem.weights) * (start is None)
        self._validation = validation
        self._rows = problem.x if start is None else problem.x_for(start)
        if start is not None:
            self.start = self._as_scores(start)
        self._encode(learn_encoding(problem, validation) if start is None else start.encoding)

    @property
    def x(self) -> Floats:
        return self.training.x

    @property
    def y(self) -> Floats:
        return self.training.y

    @property
    def validation_x(self) -> Floats:
        return self.validation.x

    @property
    def validation_y(self) -> Floats:
        return self.validation.y

    @property
    def logged(self) -> list[int]:
        """The indices of the columns whose log the networks take."""
        return [at for at, column in enumerate(self._encoding.columns) if column.logged]

    def take_logs(self, logged: Collection[int]) -> None:
        """Log these columns and no others, as the networks of a resumed run expect."""
        if self.start is None:
            self._encode(Encoding.learn(self._problem.columns, self._rows, logged))

    def _encode(self, encoding: Encoding) -> None:
        self._encoding, features = encoding, encoding(self._rows)
        targets = (self._problem.targets - self._offset) / self._scale
        self.inputs = features.shape[1]
        rows = Dataset(features, targets, with_mean_one(self._problem.weights))
        self.training = rows.subset(~self._validation)
        self.validation = rows.subset(self._validation)
        self._last: tuple[Network, Assessment] | None = None

    def _allow_for_rare_classes(self, counts: Floats) -> None:
        """All that can be gained on a class is its variance, so tolerances shrink with that."""
        if len(counts) < 2:
            return
        frequencies = counts / counts.sum()
        variances = frequencies * (1 - frequencies)
        even = (len(counts) - 1) / len(counts) ** 2
        rarest = max(variances.min(), MIN_ROWS_TO_LEARN / counts.sum())
        self.evenness = float(variances.mean() / even)
        self.rarest_variance = min(float(rarest / variances.mean()), 1.0)
        self.resolution *= self.evenness * self.rarest_variance

    @property
    def validates(self) -> bool:
        return len(self.validation_x) > 0

    def loss(self, networks: Sequence[Network]) -> Floats:
        losses = np.empty(len(networks))
        for index, network in enumerate(networks):
            check_time()
            losses[index] = self.training.mean_square(self._errors(network, self.x, self.y))
        return losses

    def assess(self, network: Network) -> Assessment:
        if self._last is not None and self._last[0] is network:
            return self._last[1]
        missed = self._errors(network, self.x, self.y)
        validation_loss = None
        if self.validates:
            validation_loss = self.validation.mean_square(self._validation_errors(network))
        solved = self._is_solved(missed)
        assessment = Assessment(
            self.training.mean_square(missed), validation_loss, solved, self.size(network)
        )
        self._last = network, assessment
        return assessment

    def size(self, network: Network) -> int:
        """The parameters of the finished network."""
        return int(np.count_nonzero(network.weight) + self.counted_biases(network).sum())

    def _is_solved(self, missed: Floats) -> bool:
        return False

    def predictions(self, network: Network, x: Floats) -> Floats:
        """Standardised values or probabilities, as (rows, outputs), for encoded rows."""
        return self._errors(network, np.asfortranarray(x), np.zeros((self.outputs, len(x))).T).T

    def encoded(self, x: Floats) -> Floats:
        """Rows in the user's units, as the networks take them."""
        return self._encoding(x)

    def in_user_units(self, predictions: Floats) -> Floats:
        return predictions * self._scale + self._offset

    def counted_biases(self, network: Network) -> Bools:
        """The units whose bias is a parameter of the finished network."""
        counted: Bools = network.bias != 0
        return counted if counted.all() else counted | self.implied_biases(network)

    def implied_biases(self, network: Network) -> Bools:
        """The units that have a bias in the user's units even if theirs is zero here."""
        shifted = np.append(self._encoding.shift != 0, np.zeros(len(network.bias), dtype=bool))
        implied = np.zeros(len(network.bias), dtype=bool)
        implied[network.receiver[shifted[network.source] & (network.weight != 0)]] = True
        implied[-self.outputs :] |= self._offset != 0
        return implied

    def finish(self, network: Network) -> Network:
        noise = None
        if self.validates:
            missed = self._validation_errors(network).T * self._scale
            noise = tuple(self.validation.mean_square(each[None]) for each in missed.T)
        network, link = self._linked(network)
        return replace(
            network,
            activations=network.activations[: network.hidden_units] + link.activations,
            softmax=link.softmax,
            encoding=self._encoding,
            target=self._problem.target,
            domain=self._domain,
            noise=noise,
        )

    @cached_property
    def _domain(self) -> Domain:
        targets = None if self.classifies else self._problem.targets
        return Domain.of_rows(self._encoding, self._rows, targets)

    def _validation_errors(self, network: Network) -> Floats:
        return self._errors(network, self.validation_x, self.validation_y)

    def _errors(self, network: Network, x: Floats, y: Floats) -> Floats:
        self._check_shape(network)
        link = NO_LINK if self._ends_in_sigmoid(network) else self.link
        return errors(network.wiring, link, x.T, y.T)

    def _ends_in_sigmoid(self, network: Network) -> bool:
        return self.link == SIGMOID_LINK and network.activations[-1] == LOGISTIC

    def _linked(self, network: Network) -> tuple[Network, Link]:
        """The network with the target's scale, and the link that it is to end in."""
        if self.link == NO_LINK:
            network = with_scaled_outputs(network, self._scale, self._offset)
        if self.link != SIGMOID_LINK:
            return network, Link(network.link.activations, self.link == SOFTMAX_LINK)
        if network.activations[-1] not in (LINEAR, LOGISTIC):
            squash = Unit(LINEAR, 0.0, {self.inputs + network.hidden_units: 1.0})
            network = Network.from_units(self.inputs, [*network.units, squash], 1)
        return network, Link.for_classes(1)

    def _as_scores(self, start: Network) -> Network:
        classes = self._problem.target.classes
        if start.outputs != self.outputs or (start.softmax and self.link != SOFTMAX_LINK):
            ending = " through a softmax" if start.softmax else ""
            raise InputError(
                f"the start network has {start.outputs} outputs{ending}, which does not fit a "
                f"{self._problem.task} with {self.outputs}"
            )
        if start.classes not in (None, classes):
            raise InputError(f"the start network has the classes {start.classes}, not {classes}")
        start(self._rows)  # Names a missing value that the network cannot fill.
        network = replace(on_features(start), softmax=False)
        if self._ends_in_sigmoid(network):
            return network.with_link(Link.plain(1))
        return with_scaled_outputs(network, 1 / self._scale, self._offset)


class TaskJob(TableJob):
    """Classes to memorise: a task such as XOR, or a table too small to spare validation rows."""

    def _is_solved(self, missed: Floats) -> bool:
        return bool(np.abs(missed).max() < SOLVED_WITHIN)


def table_job(problem: Problem, validation: Bools, start: Network | None = None) -> TableJob:
    """The job for a problem's rows, of which those marked in `validation` are held out."""
    memorises = problem.target.classes is not None and not validation.any()
    return (TaskJob if memorises else TableJob)(problem, validation, start)
