"""The command line: papermill runs the notebooks, and nbconvert turns them into reports."""
