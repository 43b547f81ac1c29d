"""C that computes with integers alone.

`pieces` and `lowering` turn a model's program into a `Graph` for each piece. `enclosures` proves
the range of every node, `quantising` chooses the integers, and `enclosures` then bounds what their
rounding does to the outputs. `design` runs these steps, `emulation` computes what the code will,
and `source` and `files` spell it.
"""
