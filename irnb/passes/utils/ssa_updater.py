"""Moved to `irnb.ir.edit.ssa_updater`."""

from irnb.ir.edit.ssa_updater import Merged as Merged
from irnb.ir.edit.ssa_updater import repair as repair
