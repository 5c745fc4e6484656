"""The page and the review text of a study audit."""
