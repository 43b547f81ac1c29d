"""`grownets show`."""

from grownets.cli import options as opt


def show(model: opt.ModelPath, outputs: opt.Outputs = None) -> None:
    """Print a model's formula or graph, its size and its domain.

    Example: grownets show formula.json
    """
    from grownets.cli.summaries import (
        describe_domain,
        describe_fidelity,
        describe_size,
        describe_uncertainty,
    )
    from grownets.cli.verdict import describe_error
    from grownets.importers.loading import load

    loaded = load(model, opt.output_names(outputs))
    print(f"{loaded}\n\n{describe_size(loaded)}")
    if loaded.fidelity is not None:
        print(describe_fidelity(loaded))
    if loaded.error is not None:
        print(describe_error(loaded, loaded.error))
    print(describe_domain(loaded))
    for line in describe_uncertainty(loaded):
        print(line)
