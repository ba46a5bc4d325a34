"""`wardflow.yaml` and the home folder. DAG parsing imports this package, so it stays light."""
