"""Strings the stages into steps. The command line and the DAGs call the same ones."""
