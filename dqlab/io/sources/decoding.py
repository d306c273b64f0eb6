"""A text file as pieces of UTF-8."""

import codecs
from collections.abc import Iterator

import numpy as np

from dqlab.common import errors
from dqlab.io import limits
from dqlab.io.parts import SkipKind, Skipped
from dqlab.io.sources.stored import ByteStream


class DecodedText:
    """`data` is what was decoded and not yet taken. Its first line has the number `line`."""

    def __init__(self, stream: ByteStream, encoding: str, block: int) -> None:
        self.data, self.line, self.is_all, self.is_whole_line = b"", 1, False, True
        self.tell, self._read, self._block = stream.tell, stream.read, block
        self._encoding, self._decoder = encoding, codecs.getincrementaldecoder(encoding)()
        self._is_utf8 = codecs.lookup(encoding).name == "utf-8"
        self._ahead = stream.read(block)
        self.extend()
        self.data = self.data.removeprefix(codecs.BOM_UTF8)

    def extend(self) -> None:
        """Doubles at least, so that a long row takes few tries. The last piece is never a sliver."""
        goal = 2 * len(self.data)
        pieces = [self.data]
        while not self.is_all and sum(map(len, pieces)) <= goal:
            raw, self._ahead = self._ahead, self._read(self._block)
            if len(self._ahead) < self._block:
                raw, self._ahead, self.is_all = raw + self._ahead, b"", True
            pieces.append(self._decoded(raw, pieces))
        self.data = b"".join(pieces)

    def _decoded(self, raw: bytes, before: list[bytes]) -> bytes:
        if self._is_utf8 and raw.isascii() and not self._decoder.getstate()[0]:
            return raw
        decoded = None
        try:
            decoded = self._decoder.decode(raw).encode()
            return decoded + self._decoder.decode(b"", self.is_all).encode()
        except UnicodeError as cause:
            good = cause.object[: cause.start] if isinstance(cause, UnicodeDecodeError) else b""
            line = self.line + count_lines(
                b"".join([*before, decoded or good.decode(self._encoding, "ignore").encode(errors="ignore")])
            )
            if decoded is not None:
                raise errors.BadValue(
                    f"line {line} ends in the middle of a character: the file is cut short, or is not "
                    f"{self._encoding} text. Copy it again, or name its encoding with the encoding option."
                ) from cause
            raise errors.BadValue(
                f"line {line} is not {self._encoding} text. Name the file's encoding with the encoding "
                'option, such as "cp1252" (Excel on Windows), "utf-16" or "cp037" (EBCDIC).'
            ) from cause

    def skip_lines(self, count: int) -> tuple[Skipped, ...]:
        """The first lines of the file, as the skip_rows option asks."""
        if not count:
            return ()
        for _ in self.pieces():
            # A CR at the very end may be half of a CRLF.
            ends = line_ends(self.data if self.is_all else self.data[:-1] + b" ")[: count + 1 - self.line]
            self.take(ends[-1] + 1 if len(ends) else 0)
            if self.line > count:
                place = "line 1" if count == 1 else f"lines 1 to {count}"
                return (Skipped(place, str(SkipKind.ASKED), count, SkipKind.ASKED),)
            if len(self.data) > limits.ROW_BYTES:
                raise limits.too_long(f"line {self.line}")
        raise errors.BadValue(f"it has fewer than the {count} lines that skip_rows passes over.")

    def take(self, size: int, lines: int | None = None) -> bytes:
        taken, self.data = self.data[:size], self.data[size:]
        self.line += count_lines(taken) if lines is None else lines
        self.is_whole_line = taken.endswith(b"\n") if taken else self.is_whole_line
        return taken

    def pieces(self) -> Iterator[None]:
        """A turn for each time that `data` has grown."""
        yield
        while not self.is_all:
            self.extend()
            yield


def line_ends(data: bytes) -> np.ndarray:
    """The position of each line's last byte, be the line end LF, CRLF or CR."""
    codes = np.frombuffer(data, np.uint8)
    if b"\r" not in data:
        return np.flatnonzero(codes == 10)
    low = np.flatnonzero(codes <= 13)
    return low[(codes[low] == 10) | ((codes[low] == 13) & (codes.take(low + 1, mode="clip") != 10))]


def count_lines(data: bytes) -> int:
    return len(line_ends(data))
