"""Wardflow's library. The folders follow the data, from `extract` to `evaluate`."""
