"""Every benchmark in turn: `python -m benchmarks [--data FOLDER] [--quick] [NAME ...]`."""

import subprocess
import sys

from benchmarks.measure import parser

BENCHMARKS = (
    *("nightly", "dag", "commands", "year", "harmonize", "anonymize"),
    *("synthesize", "synthesize_gate", "synthesize_codes", "study", "compare", "paper_b"),
)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("names", nargs="*", help=f"default: {', '.join(BENCHMARKS)}")
    given = options.parse_args()
    shared = [*(["--data", given.data] if given.data else []), *(["--quick"] * given.quick)]
    failed = []
    for name in given.names or BENCHMARKS:
        print(f"\n# {name}", flush=True)
        # A process each, so that one's imports and memory do not colour the next.
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *shared]).returncode:
            failed.append(name)
    sys.exit(f"Did not finish: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
