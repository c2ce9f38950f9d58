"""`python -m shadegate_host`, as a deployed server runs it."""

import sys

from shadegate_host.cli import main

if __name__ == "__main__":
    sys.exit(main())
