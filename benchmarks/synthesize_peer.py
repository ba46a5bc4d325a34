"""Fits and samples mostlyai-engine. Run by the Python of an environment that has it installed.

    PYTHON -P synthesize_peer.py SEED TRAIN.parquet OUT.parquet [SEED TRAIN OUT ...]

Prints one line of JSON per table, with CPU seconds that leave out the imports.
"""

import json
import sys
import tempfile
import time
from contextlib import redirect_stdout


def main(argv=None):
    import pandas as pd
    from mostlyai.engine import TabularARGN

    arguments = iter(sys.argv[1:] if argv is None else argv)
    for seed, source, out in zip(arguments, arguments, arguments, strict=True):
        train = pd.read_parquet(source)
        with tempfile.TemporaryDirectory() as workspace, redirect_stdout(sys.stderr):
            started = time.process_time()
            model = TabularARGN(workspace_dir=workspace, random_state=int(seed)).fit(train)
            fitted = time.process_time()
            sample = model.sample(len(train))
            sampled = time.process_time()
        sample.to_parquet(out)
        print(json.dumps({"fit_seconds": fitted - started, "sample_seconds": sampled - fitted}))


if __name__ == "__main__":
    main()
