"""The findings of Takane, Oshima-Takane and Shultz, "Approximations of Nonlinear Functions by
Feed-Forward Neural Networks", set beside ours. Every network is `Cascade()` with its defaults, over
20 seeds. Figures are medians, with the range in brackets. Our units are tanh and our inputs are
standardised, so this tests the findings and does not replay the paper's runs. Ranks are also given
with the scaling folded away, where the inputs' contributions are not centred. Sharpness is the
median slope on the network's own boundary, in probability per standard deviation of the inputs.
The three environments each draw 100 rows, and are scored on 2,000 other points of the square. On
this grid, a product that is orthogonal to the inputs has its roots at 0.55: the finding is that the
product fits best. The pronoun results are set beside Oshima-Takane, Takane and Shultz (1999).
"""

from collections.abc import Iterable

import numpy as np

import grownets as gn
from benchmarks.harness import Options, markdown_table
from grownets.data.problem import TEST

TITLE = "Contribution analysis beside the paper"


def _spread(values: Iterable[float], spec: str = "g") -> str:
    low, middle, high = np.nanpercentile(list(values), [0, 50, 100])
    return f"{middle:{spec}} ({low:{spec}} to {high:{spec}})"


def _share(truths: Iterable[bool]) -> str:
    found = list(truths)
    return f"{sum(found)} of {len(found)}"


def _continuous_xor(seeds: range) -> list[tuple[str, str, str]]:
    task = gn.load_problem("continuous-xor")
    results = [gn.train(task, gn.Cascade(), seed=seed) for seed in seeds]
    analyses = [gn.analyze(result, task) for result in results]
    rows = [
        ("solved", "", _share(bool(result.solved) for result in results)),
        ("units recruited", "4 in its example", _spread(len(each.hidden) for each in analyses)),
    ]
    folded = [gn.analyze(result.network.folded, task) for result in results]
    for form, group in (("", analyses), (", scaling folded", folded)):
        least = [each.least_rank() for each in group]
        fourth = [each.ranks().score.iloc[:4].iloc[-1] for each in group]
        rows += [
            (f"least rank that keeps every label{form}", "", _spread(least)),
            (f"accuracy at rank 4{form}", "always a good match", _spread(fourth, ".0%")),
        ]
    names = [each.name(each.constrained_pca().scores["CPC1"], terms=1) for each in analyses]
    errors = [each.generalization().error for each in analyses]
    return [
        *rows,
        (
            "first constrained component is named (x1 − 0.55)(x2 − 0.55)",
            "",
            _share(name.text.count("(x1 − 0.55)(x2 − 0.55)") == 1 for name in names),
        ),
        ("R² of its name", "", _spread((name.fit for name in names), ".2f")),
        *(
            (f"errors {region} the rows", "", _spread((each[region] for each in errors), ".1%"))
            for region in ("between", "beyond")
        ),
    ]


def _environments(seeds: range) -> str:
    runs = gn.environmental_bias(gn.load_problem("continuous-xor"), gn.Cascade(), seeds=seeds).runs
    rows = [
        (place, _spread(own.sharpness, ".3g"), _spread(own.error, ".1%"), _spread(own.hidden_units))
        for place, own in runs.groupby("place", sort=False)
    ]
    sharpness = runs.pivot(index="seed", columns="place", values="sharpness")
    return (
        markdown_table(["Training rows", "Sharpness", "Errors", "Units"], rows)
        + "\n\nThe paper expects sharper boundaries from near rows. Near is sharper than far for "
        + f"{_share(sharpness.near > sharpness.far)} seeds."
    )


def _pronouns(name: str, seeds: range) -> tuple[str, ...]:
    task = gn.load_problem(name)
    child = task.subset(task.parts == TEST)
    networks = [gn.train(task, gn.Cascade(), seed=seed).network for seed in seeds]
    wrong = np.array([each.target.decode(each(child.x)) != child.y for each in networks])
    return (
        _spread(wrong.mean(axis=1), ".0%"),
        f"{wrong[:, child.y == 'me'].mean():.0%}",
        f"{wrong[:, child.y == 'you'].mean():.0%}",
        _share(~wrong.any(axis=1)),
    )


def run(options: Options) -> str:
    seeds = options.seeds(20)
    pronouns = [
        ("addressed to the child", "persistent reversals", *_pronouns("pronouns-addressed", seeds)),
        ("also overheard", "can be errorless", *_pronouns("pronouns", seeds)),
    ]
    headings = ["Speech heard", "The authors", "Errors when the child speaks"]
    headings += ['"you" for "me", mean', '"me" for "you", mean', "No error"]
    tables = [
        markdown_table(["Continuous XOR", "The paper", "Measured"], _continuous_xor(seeds)),
        _environments(seeds),
        markdown_table(headings, pronouns),
    ]
    return "\n\n".join(tables)
