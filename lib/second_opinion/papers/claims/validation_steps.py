"""The steps from a paper's claim to external validation, as keyed in `summary.json`."""

REBUILT, UNSEEN, OUTSIDE = "Our\nrebuild", "Unseen\npatients", "Other\nhospitals"
EXTERNAL_CHANCE_LEVEL = 0.5  # the balanced accuracy of guessing in external validation, which has two classes
