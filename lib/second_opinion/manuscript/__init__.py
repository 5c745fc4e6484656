"""The manuscript check, from reported scores to a review."""
