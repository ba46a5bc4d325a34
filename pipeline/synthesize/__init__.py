"""Synthetic tables: fit a generator, sample it, and let the sample through the privacy gate."""
