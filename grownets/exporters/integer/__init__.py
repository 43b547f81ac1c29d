"""C that computes with integers alone.

`lowering` turns a model's program into a `Graph` for each piece. `enclosures` proves the range of
every node, `quantising` chooses the integers, and `enclosures` then bounds what their rounding does
to the outputs. `design` runs these steps, `emulation` computes what the code will, and `source`
spells it.
"""
