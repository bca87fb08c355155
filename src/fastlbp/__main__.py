"""``python -m fastlbp``."""

import sys

from fastlbp.cli import main

if __name__ == "__main__":
    sys.exit(main())
