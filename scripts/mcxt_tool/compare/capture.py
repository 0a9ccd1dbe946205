"""What a process writes, kept in a nameless file so that it never waits for a reader."""

from __future__ import annotations

import hashlib
import os
import tempfile

EXCERPT_BYTES = 4096
CHUNK_BYTES = 1 << 20


class Capture:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self.descriptor = self._file.fileno()

    def __enter__(self) -> Capture:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def clear(self) -> None:
        self._file.truncate(0)
        self._file.seek(0)

    def head(self) -> list[str]:
        return self._lines_at(0)

    def tail(self) -> list[str]:
        return self._lines_at(max(self.size() - EXCERPT_BYTES, 0))

    def size(self) -> int:
        return os.fstat(self.descriptor).st_size

    def last_text(self, length: int) -> str:
        return os.fsdecode(os.pread(self.descriptor, length, max(self.size() - length, 0)))

    def digest(self) -> bytes:
        digest, offset = hashlib.sha256(), 0
        while chunk := os.pread(self.descriptor, CHUNK_BYTES, offset):
            digest.update(chunk)
            offset += len(chunk)
        return digest.digest()

    def _lines_at(self, offset: int) -> list[str]:
        lines = os.fsdecode(os.pread(self.descriptor, EXCERPT_BYTES, offset)).splitlines()
        return [line for line in lines if line.strip()]
