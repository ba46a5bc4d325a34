"""Runs a private Airflow for one home, as subprocesses."""
