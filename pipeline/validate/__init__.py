"""The checks on the source, the harmonized table and the release."""
