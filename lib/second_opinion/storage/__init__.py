"""Keys, the cache, records, the trial journal and output directories."""
