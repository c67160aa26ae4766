"""The reader of LLVM text. Start at `module`, and go down to `symbols` and `body`.

All of it shares one `state.Reader`, whose parts read words (`scanner`), types, constants and attributes.
Each opcode has a function, in `computations`, `load_store`, `aggregates`, `calls` or `control_flow`.
That function takes the `operands.Body` that is being read, and leaves to `expand` what our IR lacks.
`usual` is a quicker way through the commonest statements.
`refusals` deals with what irnb cannot compile, and `pasted` with text that is not a whole module.
"""
