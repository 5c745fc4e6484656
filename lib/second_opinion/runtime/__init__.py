"""Run configuration, progress reporting, parallel workers and the Keras back end."""
