"""How GNU as reads the assembly of both x86 targets."""

import re

from irnb.codegen.object.machines import Dialect

_RESERVED = re.compile(
    r"[re]?(?:[abcd]x|[sd]i|[bsi]p|iz)|[abcd](?:[lh]|xl)|(?:[sd]i|[bs]p)l|[cdefgs]s|r\d+[bwd]?|st"
    r"|(?:[xyzt]?mm|k|[cdt]r|db|bnd)\d+|(?:[dfqo]|[xyz]?mm)?word|t?byte|ptr|bcst|near|far|short|flat"
    r"|offset|and|or|xor|not|mod|sh[lr]|eq|ne|[lg][te]",
    re.IGNORECASE,
)


def intel_dialect(address: str, absolute: str) -> Dialect:
    return Dialect(
        "#", address, absolute, _RESERVED, "@PLT", (".intel_syntax noprefix",), (".att_syntax",), 0
    )
