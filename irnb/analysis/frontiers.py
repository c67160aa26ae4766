"""Moved to `irnb.ir.checks.frontiers`."""

from irnb.ir.checks.frontiers import frontiers as frontiers
