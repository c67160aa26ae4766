"""The part of the back end that no target owns: lower, select, allocate, lay out, emit and link."""
