"""A simulated hospital, and the demo that runs on it. None of its patients is real."""
