"""Build the reports. `python run_all.py --help` lists the options."""

import sys

from second_opinion.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
