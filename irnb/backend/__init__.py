"""From IR to machine code: legalize, select, allocate, lay out, emit, assemble, link."""
