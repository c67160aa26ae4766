"""The text format of dstogov/ir, a sea of nodes. docs/sea-text.md says how it maps to ours."""

from irnb.frontend.sea.reader import read_sea
from irnb.frontend.sea.writer import write_sea

__all__ = ["read_sea", "write_sea"]
