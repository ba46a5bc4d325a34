import random

import pyarrow as pa
from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.cmac import CMAC

from pipeline.release.cmac import ColumnCmac
from pipeline.release.key import Key


def tag_from_the_library(key, message):
    cmac = CMAC(AES(key))
    cmac.update(message)
    return int.from_bytes(cmac.finalize()[:8], "little", signed=True)


def test_a_columns_tags_are_the_librarys():
    chance = random.Random(0)
    lengths = [*range(70), 5000, *chance.choices(range(40), k=40_000)]
    messages = [chance.randbytes(length) for length in lengths]
    for key in (chance.randbytes(32) for _ in range(4)):
        expected = [tag_from_the_library(key, message) for message in messages]
        assert ColumnCmac(key).tags(pa.array(messages)).tolist() == expected
        assert ColumnCmac(key).tags(pa.array(messages)[7:60]).tolist() == expected[7:60]
        assert ColumnCmac(key).tags(pa.array([b"", b""])).tolist() == [expected[0]] * 2


def test_hashes_never_change_because_ledgers_hold_them():
    key = Key("k" * 32)

    assert key.fingerprint == "7b31f4f200c6f454e28fac2e88f6b66cb0dac1e0820738d6a2b884b3a1fb9cb2"
    assert key.patients(pa.array(["0417", "Ασθενής-9"])).tolist() == [
        2980415787726294791,
        -5080508967163422515,
    ]
    assert key.encounters(pa.array([417])).tolist() == [-8016238437328426867]
    assert key.contents(pa.table({"AGE": [70, None], "SEX": ["Male"] * 2})).tolist() == [
        -4356703887815361606,
        -2519244505290717565,
    ]
