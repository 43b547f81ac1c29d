"""From a network to a genome, so that a run can begin from it."""

from dataclasses import replace

from grownets._util.errors import InputError
from grownets._util.phrases import listing
from grownets.importers.neat_activations import NEAT_ACTIVATIONS, WIDE_CLIP
from grownets.models.activations.catalogue import LINEAR, Activation, as_activation
from grownets.models.recurrent import AnyNetwork, as_delayed_links
from grownets.trainers.neat.genome import Genome, LinkGene, NodeGene, delayed


def genome_of(start: AnyNetwork, output_gain: float) -> Genome:
    """The genome whose network computes the same. `output_gain` is the decoder's."""
    cell, remembered = as_delayed_links(start)
    inputs = start.features
    outputs = start.outputs
    units = cell.units
    first_output = cell.hidden_units
    first_state = first_output + outputs
    kinds = [as_activation(unit.activation) for unit in units]
    # For each of the cell's nodes: the gene's key, and the scale and offset that a gene lacks.
    senders = {node: (-1 - node, 1.0, 0.0) for node in range(inputs)}
    keys = {}
    for index, kind in enumerate(kinds):
        scale = kind.scale / NEAT_ACTIVATIONS[_neat_name(kind)].activation.scale
        is_output = first_output <= index < first_state
        keys[index] = index - first_output if is_output and kind == LINEAR else outputs + index
        senders[cell.features + index] = keys[index], scale, kind.offset
    for index, (node, copied) in enumerate(remembered.items(), first_state):
        if copied != cell.features + index:  # A unit that only copies needs no gene.
            del keys[index]
        key, scale, offset = senders[copied]
        if offset:
            raise InputError("start keeps a unit with an offset in its state, which NEAT cannot")
        senders[node] = delayed(key, inputs), scale, 0.0

    genome = Genome(0)
    genome.nodes = {key: NodeGene(key) for key in range(outputs)}

    def add(key: int, name: str, bias: float, links: dict[int, float]) -> None:
        gain = output_gain if key < outputs else NEAT_ACTIVATIONS[name].gain
        for node, weight in links.items():
            sender, scale, offset = senders[node]
            bias += weight * offset
            earlier = genome.connections.get((sender, key))
            total = weight * scale / gain + (0.0 if earlier is None else earlier.weight)
            if total:
                genome.connections[sender, key] = LinkGene((sender, key), total)
        genome.nodes[key] = NodeGene(key, bias / gain, name)

    for index, key in keys.items():
        add(key, _neat_name(kinds[index]), units[index].bias, dict(units[index].links))
        if first_output <= index < first_state and key >= outputs:
            add(index - first_output, "identity", 0.0, {cell.features + index: 1.0})
    return genome


def _neat_name(activation: Activation) -> str:
    plain = replace(activation, scale=1.0, offset=0.0)
    for name, each in NEAT_ACTIVATIONS.items():
        own = replace(each.activation, scale=1.0)
        # Within so wide a clip, these are the functions without it.
        if own == plain or (own.high == WIDE_CLIP and replace(own, low=None, high=None) == plain):
            return name
    raise InputError(
        f"start has a unit with the activation {plain}, and NEAT has only neat-python's: "
        f"{listing(NEAT_ACTIVATIONS)}"
    )
