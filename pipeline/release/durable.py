"""Files that the ledger refers to must be on the disk before the ledger says that they exist."""

import os
from pathlib import Path

from pipeline.files.writing import replacing


def write_durably(path: Path, content: bytes) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
