"""The site's secret key, and the keyed hashes that stand for patients and encounters."""

import hashlib
import os
import secrets
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import WardflowError
from pipeline.release.cmac import ColumnCmac
from pipeline.release.durable import write_durably
from pipeline.release.hashes import Hashes

KEY_VARIABLE = "WARDFLOW_KEY"
_SHORTEST_KEY = 32


class Key:
    """Makes 64-bit AES-CMAC hashes. A collision can only hold a record back, never expose one."""

    def __init__(self, secret: str) -> None:
        if len(secret) < _SHORTEST_KEY:
            raise WardflowError(
                f"The site's key is shorter than {_SHORTEST_KEY} characters. "
                "Restore it, or make one with `openssl rand -hex 32`."
            )
        self._secret = hashlib.blake2b(secret.encode(), digest_size=32).digest()

    @property
    def fingerprint(self) -> str:
        return self._derived("fingerprint").hex()

    def patients(self, keys: pa.Array | pa.ChunkedArray) -> Hashes:
        """Spellings that a spreadsheet confuses are one patient. Matching too many is safe."""
        parts = _chunked(keys).cast(pa.string()).fill_null("").chunks
        return self._hash(pa.chunked_array(map(_plain_spelling, parts), pa.string()), "patient")

    def encounters(self, keys: pa.Array | pa.ChunkedArray) -> Hashes:
        return self._hash(keys, "encounter")

    def contents(self, table: pa.Table) -> Hashes:
        """A digest of each row, as the wrapping sum of its cells' hashes."""
        total = np.zeros(table.num_rows, np.int64)
        for name, column in zip(table.column_names, table.columns, strict=True):
            # Encoded, so that each distinct value is turned into text and hashed once.
            cells = pc.dictionary_encode(column.combine_chunks(), null_encoding="encode")
            total += self._hash(cells.dictionary, f"content {name}")[cells.indices.to_numpy()]
        return total

    def _hash(self, values: pa.Array | pa.ChunkedArray, purpose: str) -> Hashes:
        cmac = ColumnCmac(self._derived(purpose))
        text = _chunked(values).cast(pa.string()).fill_null("\0")
        return np.concatenate([np.empty(0, np.int64), *map(cmac.tags, text.chunks)])

    def _derived(self, purpose: str) -> bytes:
        return hashlib.blake2b(purpose.encode(), key=self._secret, digest_size=32).digest()


def _plain_spelling(keys: pa.StringArray) -> pa.StringArray:
    plain = pc.ascii_upper(keys)
    # Unicode's rules and the pattern are slow, and most keys give them nothing to do.
    unusual = pc.invert(pc.ascii_is_alnum(keys))
    if unusual.true_count:
        text = pc.utf8_upper(pc.utf8_normalize(keys.filter(unusual), "NFKC"))
        plain = pc.replace_with_mask(
            plain, unusual, pc.replace_substring_regex(text, r" |\.0+$", "")
        )
    return pc.ascii_ltrim(plain, "0")


def _chunked(values: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])


def load_key(path: Path) -> Key | None:
    """From the environment if it is there, else from the file."""
    if secret := os.environ.get(KEY_VARIABLE):
        return Key(secret.strip())
    return Key(path.read_text().strip()) if path.exists() else None


def create_key(path: Path) -> Key:
    secret = secrets.token_hex(32)
    write_durably(path, f"{secret}\n".encode())
    return Key(secret)
