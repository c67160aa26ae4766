"""`python -m irnb` is the `irnb` command."""

import sys

from irnb.cli import main

sys.exit(main())
