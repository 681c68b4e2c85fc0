"""`python -m slicpy` is the `slicpy` command."""

import sys

from slicpy.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
