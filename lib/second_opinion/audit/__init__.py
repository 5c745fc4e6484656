"""The checks, duplicate detection, shortcut baselines and external validation that papers and users share."""
