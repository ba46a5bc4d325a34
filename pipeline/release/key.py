"""The site's secret key, and the keyed hashes that stand for patients and encounters."""

import hashlib
import os
import secrets
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import WardflowError
from pipeline.release.durable import write_durably
from pipeline.release.hashes import Hashes

KEY_VARIABLE = "WARDFLOW_KEY"
_SHORTEST_KEY = 32
_BLOCK = 100_000  # keys turned into Python objects at a time


class Key:
    """Makes 64-bit BLAKE2b hashes. A collision can only hold a record back, never expose one."""

    def __init__(self, secret: str) -> None:
        if len(secret) < _SHORTEST_KEY:
            raise WardflowError(
                f"The site's key is shorter than {_SHORTEST_KEY} characters. "
                "Restore it, or make one with `openssl rand -hex 32`."
            )
        self._secret = hashlib.blake2b(secret.encode(), digest_size=32).digest()

    @property
    def fingerprint(self) -> str:
        return hashlib.blake2b(key=self._secret, person=b"fingerprint", digest_size=16).hexdigest()

    def patients(self, keys: pa.Array | pa.ChunkedArray) -> Hashes:
        """Spellings that a spreadsheet confuses are one patient. Matching too many is safe."""
        spellings = _encoded(keys)
        text = pc.utf8_upper(pc.utf8_normalize(spellings.dictionary.cast(pa.string()), "NFKC"))
        plain = pc.utf8_ltrim(pc.replace_substring_regex(text, r" |\.0+$", ""), "0")
        return self._digest(plain, b"patient")[spellings.indices.to_numpy()]

    def encounters(self, keys: pa.Array | pa.ChunkedArray) -> Hashes:
        return self._hash(keys, b"encounter")

    def contents(self, table: pa.Table) -> Hashes:
        """A digest of each row, as the wrapping sum of its cells' hashes."""
        total = np.zeros(table.num_rows, np.int64)
        for name, column in zip(table.column_names, table.columns, strict=True):
            total += self._hash(column, b"content", prefix=f"{name}=")
        return total

    def _hash(self, values: pa.Array | pa.ChunkedArray, kind: bytes, prefix: str = "") -> Hashes:
        encoded = _encoded(values)
        return self._digest(encoded.dictionary, kind, prefix)[encoded.indices.to_numpy()]

    def _digest(self, values: pa.Array, kind: bytes, prefix: str = "") -> Hashes:
        distinct = values.cast(pa.string()).fill_null("\0").cast(pa.binary())
        start = hashlib.blake2b(prefix.encode(), key=self._secret, person=kind, digest_size=8)
        digests = b"".join(
            _digests(start, distinct[offset : offset + _BLOCK].to_pylist())
            for offset in range(0, len(distinct), _BLOCK)
        )
        return np.frombuffer(digests, "<i8")


def _encoded(values: pa.Array | pa.ChunkedArray) -> pa.DictionaryArray:
    """So that each distinct value is hashed once."""
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    return pc.dictionary_encode(values, null_encoding="encode")


def _digests(start: hashlib.blake2b, values: Iterable[bytes]) -> bytes:
    digests = []
    for value in values:
        hasher = start.copy()
        hasher.update(value)
        digests.append(hasher.digest())
    return b"".join(digests)


def load_key(path: Path) -> Key | None:
    """From the environment if it is there, else from the file."""
    if secret := os.environ.get(KEY_VARIABLE):
        return Key(secret.strip())
    return Key(path.read_text().strip()) if path.exists() else None


def create_key(path: Path) -> Key:
    secret = secrets.token_hex(32)
    write_durably(path, f"{secret}\n".encode())
    return Key(secret)
