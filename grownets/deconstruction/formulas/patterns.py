"""Starting formulas, and structure that no small edit would find: waves and hidden products."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np

from grownets._util.arrays import Floats
from grownets.deconstruction.formulas.drafts import (
    ONE,
    Draft,
    Monomial,
    as_terms,
    call,
    column,
    constant,
    sums,
)
from grownets.deconstruction.formulas.fitting import Sample
from grownets.deconstruction.formulas.linearization import Linearization
from grownets.deconstruction.formulas.pool import Atoms, Vocabulary
from grownets.models.intervals import value_range
from grownets.models.terms import COS, EXP, IDENTITY, LOG, SIN, TANH

# The periodogram's rows and arguments, at most, and its frequencies in radians per standard
# deviation. A peak is about 1 wide, and 12 is seven periods over a uniform column.
_WAVE_ROWS = 256
_WAVE_ARGUMENTS = 96
_FREQUENCIES = np.arange(1.0, 12.1, 0.5, dtype=np.float32)
# A peak may be so many times higher in the box than in any row, since rows seldom reach a corner.
_UNSEEN_PEAK = 20.0


def starts(vocabulary: Vocabulary, sample: Sample) -> Iterator[Draft]:
    """A constant, the linear model, and products of powers of the positive columns."""
    yield (constant(1e-3),)
    yield (constant(1e-3), *(Monomial((column(at),), 1e-3) for at in vocabulary.columns))
    if sample.logistic or not vocabulary.positive:
        return
    logs = np.log(sample.x[vocabulary.positive])
    y = np.abs(sample.y - sample.offsets) + 1e-9
    # Additive noise swamps the logarithm of a small value.
    roots = np.minimum(y, np.quantile(y, 0.7))
    slopes = _regress(np.vstack([np.ones(len(y)), logs]), np.log(y), roots)[1:].clip(-6, 6)
    powers = tuple(map(column, vocabulary.positive, (slopes + 1e-6).tolist()))
    yield (Monomial(powers, 1.0),)
    yield (ONE, Monomial(powers, 1.0))
    for atoms in hidden_products(vocabulary, np.log(y), roots):
        size = float(np.median(vocabulary.values(atoms)))
        largest = float(vocabulary.values(atoms).max())
        for factor in (
            call(EXP, Monomial(atoms, -0.3 / size)),
            call(TANH, Monomial(atoms, 1 / size)),
            call(LOG, ONE, Monomial(atoms, 1 / size)),
            call(IDENTITY, ONE, Monomial(atoms, 1 / size), power=-1.0),
            call(IDENTITY, ONE, Monomial(atoms, -0.3 / largest), power=-1.0),
            call(
                IDENTITY,
                constant(-1.0),
                Monomial((call(EXP, Monomial(atoms, 1 / largest)),), 1.0),
                power=-1.0,
            ),
        ):
            yield (Monomial((*powers, factor), 1.0),)


def wave_starts(members: list[Atoms], vocabulary: Vocabulary) -> Iterator[Draft]:
    """A pool's strongest waves, and slow ones of each column, each times a product of powers."""
    waves = [atoms for atoms in members if atoms and atoms[0].function in (SIN, COS)][:10]
    # Less than a period has no peak in a periodogram. A scaled column is about 1, so these rates
    # put a zero or a crest among its values.
    for at, function, rate in product(vocabulary.curved[:10], (SIN, COS), (1.6, 3.0)):
        waves.append((call(function, Monomial((column(at),), rate)),))
    for (wave,) in waves:
        used = {atom.column for term in wave.inner for atom in term.atoms}
        powers = tuple(column(at, 0.01) for at in vocabulary.positive if at not in used)
        if all(term.atoms for term in wave.inner):
            yield (Monomial((*powers, wave), 1.0),)


def _regress(columns: Floats, y: Floats, roots: Floats) -> Floats:
    weighted = columns * roots
    gram = weighted @ weighted.T
    ridge = np.diag(1e-8 * gram.diagonal() + 1e-30)
    return np.linalg.solve(gram + ridge, weighted @ (y * roots)).astype(np.float64)


def hidden_products(vocabulary: Vocabulary, y: Floats, roots: Floats) -> list[Atoms]:
    """Products of columns that `y` may be a curved function of, each with its reciprocal.

    In the columns' logarithms, a function of one product curves along one direction only: that of
    the product's exponents. This finds it as the principal Hessian direction (Li 1992).
    """
    positive = [at for at in vocabulary.positive if at in vocabulary.curved]
    count = len(positive)
    if not 2 <= count <= 12 or len(y) < count * (count + 3):
        return []
    logs = np.log(vocabulary.sample.x[positive])
    logs -= logs.mean(axis=1, keepdims=True)
    first, second = np.triu_indices(count)
    design = np.vstack([logs[first] * logs[second], logs, np.ones(len(y))])
    hessian = np.zeros((count, count))
    hessian[first, second] = _regress(design, y, roots)[: len(first)]
    spreads = logs.std(axis=1)
    curvatures, directions = np.linalg.eigh((hessian + hessian.T) * spreads * spreads[:, None])
    direction = directions[:, np.abs(curvatures).argmax()]
    direction = np.where(np.abs(direction) > 0.25 * np.abs(direction).max(), direction / spreads, 0)
    direction /= direction[np.abs(direction).argmax()]
    found = []
    for exponents in (np.sign(direction), np.round(2 * direction)):
        for sign in (1.0, -1.0):
            pairs = zip(positive, (sign * exponents).tolist(), strict=True)
            found.append(tuple(column(at, power) for at, power in pairs if power))
    return found


def patterns(model: Linearization, vocabulary: Vocabulary, rng: np.random.Generator) -> list[Atoms]:
    """Members for a pool, suggested by a formula's residual."""
    found = list(_waves(model, vocabulary, rng))
    fitted = model.values[-1] * model.roots
    ratios = model.residual * fitted / (fitted**2 + 1e-3 * np.mean(fitted**2) + 1e-300)
    for atoms in hidden_products(vocabulary, ratios, np.abs(fitted)):
        found += [atoms, *vocabulary.shapes(atoms, rng)]
    return found


def shows_its_waves(draft: Draft, sample: Sample) -> bool:
    """Whether the rows trace out each wave. A fast one can pass through any few values."""
    for _, terms in sums(draft):
        for atom in (atom for term in terms for atom in term.atoms if atom.function in (SIN, COS)):
            # Two fast terms of related columns can cancel in the rows, but not between them.
            parts = [(term,) for term in atom.inner if term.atoms]
            arguments = [atom.inner, *parts] if len(parts) > 1 else [atom.inner]
            if not all(_fills_its_range(sample.evaluate(each)) for each in arguments):
                return False
    return True


def _fills_its_range(angles: Floats) -> bool:
    """Whether most eighths of a period hold a row, the outermost rows aside."""
    eighths = np.sort(np.floor(angles * (4 / np.pi)))
    tail = len(eighths) // 20
    middle = eighths[tail : len(eighths) - tail]
    return bool(np.count_nonzero(np.diff(middle)) >= 0.8 * (middle[-1] - middle[0]))


def shows_its_peaks(draft: Draft, sample: Sample) -> bool:
    """Whether the rows come near the least size of each divisor. A spike can hide between them."""
    columns = list(range(len(sample.x)))
    for _, terms in sums(draft):
        for atom in (atom for term in terms for atom in term.atoms if atom.power < 0):
            if atom.inner and atom.function == IDENTITY:
                limits = value_range(as_terms(atom.inner, columns), *sample.limits.T.copy())
                seen = np.abs(sample.evaluate(atom.inner)).min()
                if min(map(abs, limits)) < seen * _UNSEEN_PEAK ** (1 / atom.power):
                    return False
    return True


def _waves(
    model: Linearization, vocabulary: Vocabulary, rng: np.random.Generator
) -> Iterator[Atoms]:
    """The peaks of the residual's periodogram, over columns, products, ratios and differences."""
    x = vocabulary.sample.x
    arguments: list[Draft] = []
    for count in (1, 2, 3):
        group: list[Draft] = []
        for chosen in combinations(vocabulary.curved[:12], count):
            signs = [(1.0, -1.0) if at in vocabulary.divisors else (1.0,) for at in chosen]
            group += [
                (Monomial(tuple(map(column, chosen, powers)), 1.0),)
                for powers in product(*signs)
                if max(powers) > 0
            ]
            if count == 2:
                first, second = (Monomial((column(at),), 1 / x[at].std()) for at in chosen)
                group += [(first, second), (first, Monomial(second.atoms, -second.coefficient))]
        room = _WAVE_ARGUMENTS - len(arguments)
        arguments += [group[at] for at in rng.permutation(len(group))[:room]]
    if not arguments:
        return
    rows = rng.permutation(len(model.residual))[:_WAVE_ROWS]
    values = np.array(
        [
            sum(factor * vocabulary.values(atoms)[rows] for atoms, factor in each)
            for each in arguments
        ]
    )
    spreads = values.std(axis=1) + 1e-12
    angles = (values / spreads[:, None]).astype(np.float32)[:, None] * _FREQUENCIES[:, None]
    # A wave may be added to the formula, or multiply it.
    signals = np.array([model.residual, model.residual * model.values[-1]])[:, rows].T
    signals = np.sign(signals) * np.sqrt(np.abs(signals))  # So that a few rows do not decide.
    signals = (signals / (np.linalg.norm(signals, axis=0) + 1e-300)).astype(np.float32)
    spectrum = np.cos(angles) @ signals + 1j * (np.sin(angles) @ signals)
    spectrum = spectrum.reshape(len(values), -1)
    peaks = np.abs(spectrum).argmax(axis=1)
    for at in np.argsort(-np.abs(spectrum).max(axis=1), kind="stable")[:5]:
        rate = float(_FREQUENCIES[peaks[at] // 2] / spreads[at])
        phase = float(np.angle(spectrum[at, peaks[at]]))
        inner = [Monomial(atoms, factor * rate) for atoms, factor in arguments[at]]
        yield (call(COS, constant(1e-6 - phase), *inner),)
        # The nearest rates at which the wave needs no phase.
        middle = float(values[at].mean()) * rate
        for function, lag in ((COS, 0.0), (SIN, np.pi / 2)):
            turn = (lag - phase + np.pi / 2) % np.pi - np.pi / 2
            stretch = 1 + turn / middle if abs(middle) > 2 else 1.0
            bare = [Monomial(atoms, factor * stretch) for atoms, factor in inner]
            yield (call(function, *bare),)
            yield (call(function, *(Monomial(a, c / 2) for a, c in bare), power=2.0),)
