"""The control experiments that are run on every paper."""
