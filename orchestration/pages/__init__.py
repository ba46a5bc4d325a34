"""The steward's pages, served by Airflow's API server."""
