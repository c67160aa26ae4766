"""Rewrite a function into the part of the IR that the selectors know.

`irnb/driver/table.py` lists the lowerings in their order. What is left afterwards:

- Only the low bits of a narrow value count; the rest of its register is junk. So `add`, `mul`,
  `shl` and the like stay at any width, and operations that junk would disturb are 32 or 64 wide.
- Loads and stores move 1, 2, 4 or 8 bytes, and there are no places.
- Aggregates exist only at calls and returns: `PACK` builds one, and `LEAF` takes one apart.
- A `switch` is a jump table: its cases count up from 0, and its operand is one of them.
- On a 32-bit target, no integer is wider than that but at calls and returns, like an aggregate.
"""
