"""`python -m fatigue_ros` is `fatigue-ros`."""

import sys

from fatigue_ros.cli import main

if __name__ == "__main__":
    sys.exit(main())
