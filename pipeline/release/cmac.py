"""AES-CMAC (RFC 4493) of a whole column.

The library's own CMAC takes one message a call, which for a million keys is seconds of every night.
Here each round of the chain is one AES call over all the messages that are still running.
"""

import numpy as np
import pyarrow as pa
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

Blocks = NDArray[np.uint64]  # two words a row

_BLOCK = 16
_MESSAGES_AT_ONCE = 1 << 15  # so that their blocks stay in the processor's cache
_LENGTHS = range(_BLOCK + 1)


def _blocks(contents: bytes) -> Blocks:
    return np.frombuffer(contents, "<u8").reshape(-1, 2)


# By the number of bytes that a message has in its last block.
_KEPT = _blocks(b"".join((b"\xff" * n).ljust(_BLOCK, b"\0") for n in _LENGTHS))
_PADDING = _blocks(b"".join((bytes(n) + b"\x80").ljust(_BLOCK, b"\0")[:_BLOCK] for n in _LENGTHS))


class ColumnCmac:
    def __init__(self, key: bytes) -> None:
        self._aes = Cipher(algorithms.AES(key), modes.ECB()).encryptor()
        if_whole = _doubled(self._aes.update(bytes(_BLOCK)))
        self._endings = _PADDING ^ _blocks(_doubled(if_whole) * _BLOCK + if_whole)

    def tags(self, messages: pa.Array) -> NDArray[np.int64]:
        """The first eight bytes of each tag, little-endian. `messages` is text without nulls."""
        tags = np.empty(len(messages), np.int64)
        for start in range(0, len(messages), _MESSAGES_AT_ONCE):
            part = slice(start, start + _MESSAGES_AT_ONCE)
            tags[part] = self._chain(messages[part].cast(pa.large_binary()))[:, 0].view("<i8")
        return tags

    def _chain(self, messages: pa.LargeBinaryArray) -> Blocks:
        _, offsets, contents = messages.buffers()
        bounds = np.frombuffer(offsets, np.int64)[messages.offset :][: len(messages) + 1]
        padded = contents[bounds[0] : bounds[-1]].to_pybytes() + bytes(_BLOCK)
        block_from = np.ndarray(len(padded) - _BLOCK + 1, "V16", padded, strides=(1,))

        def read(places: NDArray[np.int64]) -> Blocks:
            return block_from[places].view("<u8").reshape(-1, 2)

        place, left = bounds[:-1] - bounds[0], np.diff(bounds)
        state = np.zeros((len(messages), 2), "<u8")
        running = np.flatnonzero(left > _BLOCK)
        while len(running):
            state[running] = self._encrypt(state[running] ^ read(place[running]))
            place[running] += _BLOCK
            left[running] -= _BLOCK
            running = running[left[running] > _BLOCK]
        last = read(place) & _KEPT.take(left, axis=0)
        return self._encrypt(state ^ last ^ self._endings.take(left, axis=0))

    def _encrypt(self, blocks: Blocks) -> Blocks:
        return _blocks(self._aes.update(blocks.tobytes()))


def _doubled(block: bytes) -> bytes:
    """Times x, in the field that the standard derives its subkeys in."""
    shifted = int.from_bytes(block) << 1
    return (shifted ^ (shifted >> 128) * (1 << 128 | 0x87)).to_bytes(_BLOCK)
