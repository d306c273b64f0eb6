"""Text that was decoded with the wrong encoding, or whose escapes were never decoded."""
# ruff: noqa: RUF001

import contextlib
import html
import re
import unicodedata
from collections.abc import Iterator
from html.entities import html5
from urllib.parse import unquote

import numpy as np

from dqlab.detectors import chances
from dqlab.detectors.defect import Claim
from dqlab.detectors.text.values import Damage, DistinctValues

_GARBLED = Claim("garbled_text", "has garbled characters in {cells}")
_INVISIBLE = Claim("garbled_text", "has invisible characters in {cells}")
_ENTITIES = Claim("escaped_text", "has HTML entities in {cells}")
_MARKUP = Claim("escaped_text", "has tags or other leftovers of code in {cells}")
_ESCAPES = Claim("escaped_text", "has escapes in place of characters in {cells}")

# How UTF-8 starts when it is read a byte at a time. This spares other text the slower test of ftfy.
_LIKE_UTF8 = r"[Â-ô√¬‚≈├Ă][^\x00-\x7f]|[ÃÂ] |(?:[РС][^\x00-\x7f]){2}|вЂ|[\x{80}-\x{9f}]"
# Encodings of one byte that are taken for each other: the one that was used, and the one that was meant.
_MIX_UPS = (("mac_roman", "cp1252"), ("cp1252", "mac_roman"), ("cp1252", "cp850"), ("cp850", "cp1252"))
# A capital or a symbol in the middle of a word. Irish has hÉireann, and units have kΩ.
_MISPLACED = re.compile(
    r"[A-Za-z][a-z][À-ÖØ-ÞŠŒŽŸ]|\b[A-Z][À-ÖØ-ÞŠŒŽŸ][a-z]|[A-Za-z][™‡‰ˆ˜˘¸˚¯¬ƒ‚„†‹›¤÷¾³±][a-z]"
)
_FEWEST_MISPLACED = 3
# Excel for the Mac, opening and saving UTF-8, leaves í for the Ã that starts an accented letter.
_RESAVED = re.compile(r"í(?=[¡-©¬¯±-³µ¶¸¼-¾])")
# What a decoder writes for a character that it cannot read. In an address or in prose, a ? is meant.
_LOST = r"\x{fffd}|^[^/=]{0,30}[A-Za-z]\?[a-z][^/=]{0,30}$"
_UNSEEN = "\x00-\x08\x0e-\x1b\u200b\u2060\ufeff"
# Thai, Lao, Burmese and Khmer part their words with the zero-width space.
_UNSPACED = re.compile("[\u0e00-\u17ff]")
# Dashes and quotation marks that were cut to their low byte.
_CUT_SHORT = {ord(mark) % 256: mark for mark in "–—‘’“”"}

_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|([A-Za-z][A-Za-z0-9]{1,30}));")
_ESCAPE = re.compile(
    r"\\u(?![dD][89a-fA-F])([0-9a-fA-F]{4})|<U\+(?!D[89A-F])([0-9A-F]{4})>|_x(00[0-9A-F]{2})_"
)
# In markup, JSON and addresses, escapes are as they should be.
_SOURCE_CODE = r'</[A-Za-z]+>|<[A-Za-z][^<>]*(?:/|=[^<>]*)>|<(?:br|p)>|^[\[{].*"'
# Among plain text: HTML's own tags, a space as an address has it, and what Python prints for bytes.
_TAG = r"(?i:</?(?:a|b|i|u|p|br|em|strong|span|div|font|su[bp]|li|ul)(?: [^<>]*=[^<>]*| ?/)?>)"
_URL_ENCODED, _BYTES = r"^[^\s/=]*\pL%20[^\s/=]*$", r"^b'([^'\\]*)'$"
# With tags in more of the rows, the column is meant to hold HTML.
_MOST_MARKED_UP = 0.1


def garbled(values: DistinctValues) -> Iterator[Damage]:
    if values.is_ascii and not values.has_any("?"):
        return
    accented = values.where(values.containing(r"[^\x00-\x7f]|\w\?\w"))
    decoded = _from_utf8(accented.stored.filter(accented.containing(_LIKE_UTF8)).to_pylist())
    rest = [text for text in accented.stored.to_pylist() if text not in decoded]
    resaved = {text: new for text in rest if (new := _RESAVED.sub("Ã", text)) != text}
    guessed = {text: _from_utf8([new]).get(new) for text, new in resaved.items()}
    # Beside those, an underscore after the í is a byte that was dropped.
    lost = set(accented.stored.filter(accented.containing(f"{_LOST}|í_" if resaved else _LOST)).to_pylist())
    # ftfy takes control characters for Windows-1252, which may leave them in the wrong code page still.
    left = {new: text for text, new in decoded.items() if len(new) == len(text)}
    left |= {text: text for text in rest if text not in resaved and text not in lost}
    guessed |= {left[text]: new for text, new in _from_another_code_page(list(left)).items()}
    guessed |= {text: _intact(text, accented) for text in rest if text in lost}
    decoded = {text: new for text, new in decoded.items() if text not in guessed}
    # Text may have lost a character before it was garbled.
    sure = {text: _intact(new, accented) if "\ufffd" in new else new for text, new in decoded.items()}
    question = f"Was {values.key} decoded with the wrong encoding, and is this what it said?"
    for found, confidence in ((sure, chances.DECODED), (guessed, chances.GUESSED_ENCODING)):
        if found:
            yield Damage(
                _GARBLED, {old: new and _unescaped(new) for old, new in found.items()}, question, confidence
            )


def _from_utf8(suspects: list[str]) -> dict[str, str]:
    if not suspects:
        return {}
    import ftfy

    # ftfy judges each text alone, and leaves some that give plain accented letters.
    plain = _recoded(suspects, "mac_roman", "utf-8") | _recoded(suspects, "cp1252", "utf-8")
    found = {text: new for text, new in plain.items() if _likelihood(new)}
    return found | {
        text: new.lstrip("\ufeff") for text in suspects if (new := ftfy.fix_encoding(text)) != text
    }


def _from_another_code_page(accented: list[str]) -> dict[str, str]:
    """As "AmÈlie" is for "Amélie". The mix-up that mends the most words is taken for the column's."""
    odd = list(filter(_MISPLACED.search, accented))
    if not odd or len(odd) < min(_FEWEST_MISPLACED, len(accented) / 2):
        return {}
    mix_up = max(_MIX_UPS, key=lambda pair: sum(map(_likelihood, _recoded(odd, *pair).values())))
    mended = {old: new for old, new in _recoded(odd, *mix_up).items() if _likelihood(new)}
    if 2 * len(mended) < len(odd):
        return {}
    # Where most accents are garbled, so are those that happen to look right.
    is_general = len(mended) >= max(_FEWEST_MISPLACED, len(accented) / 2)
    return _recoded(accented, *mix_up) if is_general else mended


def _recoded(texts: list[str], used: str, meant: str) -> dict[str, str]:
    found = {}
    for text in texts:
        with contextlib.suppress(UnicodeError):
            if (new := text.encode(used).decode(meant)) != text and not _MISPLACED.search(new):
                found[text] = new
    return found


def _likelihood(text: str) -> int:
    """0 unless all but its ASCII is accented letters or quotation marks, and 2 if they are common ones."""
    marks = {mark for mark in text if not mark.isascii()} - set("‘’“”–—ßøæ")
    if not all(mark.isalpha() and unicodedata.normalize("NFD", mark)[0].isascii() for mark in marks):
        return 0
    return 2 if marks <= set("éèáàíóúñçüöäãêô") else 1


def _intact(text: str, accented: DistinctValues) -> str | None:
    """The one value of the column that has accents just where this one has lost characters."""
    parts = re.split(r"[\ufffd?]+", text.strip())
    if len(accented) > 5000 or len("".join(parts)) < _FEWEST_MISPLACED:  # Each costs a pass over the others.
        return None
    spelled = ["".join(rf"\x{{{ord(mark):x}}}" for mark in part) for part in parts]
    like = accented.text.filter(accented.matching(r"[^\x00-\x7f\x{fffd}]{1,2}".join(spelled))).to_pylist()
    return like[0] if len(like) == 1 and like[0] != text.strip() else None


def invisible(values: DistinctValues) -> Iterator[Damage]:
    """A byte-order mark, a zero-width space or a control character makes another value of the same text."""
    if values.is_ascii and not values.has_controls:
        return
    suspects = values.stored.filter(values.containing(f"[{_UNSEEN}]")).to_pylist()
    bare = {text: re.sub(f"[{_UNSEEN}]", "", text.translate(_CUT_SHORT)) for text in suspects}
    if found := {text: new or None for text, new in bare.items() if not _UNSPACED.search(new)}:
        yield Damage(
            _INVISIBLE,
            found,
            f"Are the invisible characters in {values.key} faults?",
            chances.GUESSED_ENCODING,
        )


def escaped(values: DistinctValues) -> Iterator[Damage]:
    if (
        not values.has_any("&\\<_")
        or not (is_suspect := values.containing(r"&#?\w+;|\\u\w{4}|<U\+|_x00")).any()
    ):
        return
    suspects = values.where(is_suspect)
    if np.mean(is_source := suspects.containing(_SOURCE_CODE)) > 0.5:
        return
    plain = suspects.stored.filter(~is_source).to_pylist()
    if found := {text: new for text in plain if (new := _unescaped(text)) != text}:
        claim = _ENTITIES if all(map(_ENTITY.search, found)) else _ESCAPES
        yield Damage(claim, found, f"Should the escapes in {values.key} be decoded?", chances.DECODED)


def marked_up(values: DistinctValues) -> Iterator[Damage]:
    if not values.has_any("<%'"):
        return
    is_marked = values.containing(f"{_TAG}|{_URL_ENCODED}|{_BYTES}")
    if 0 < values.share(is_marked) <= _MOST_MARKED_UP:
        found = {stored: _plain(text) or None for stored, text in values.pairs(is_marked)}
        question = f"Should {values.key} hold plain text only?"
        yield Damage(_MARKUP, found, question, chances.RESHAPED)


def _plain(text: str) -> str:
    if not re.search(_TAG, text):
        return re.sub(_BYTES, r"\1", text) if text.endswith("'") else unquote(text)
    spaced = re.sub(r"(?i)(?=</?(?:br|p|div|li)\b)", " ", text)
    return " ".join(_unescaped(re.sub(_TAG, "", spaced)).split())


def _unescaped(text: str) -> str:
    """Again and again, as text is often escaped twice. `html.unescape` alone would also change "&notes;"."""
    new = _ENTITY.sub(lambda m: m[0] if m[1] and f"{m[1]};" not in html5 else html.unescape(m[0]), text)
    new = _ESCAPE.sub(lambda m: chr(int(m[1] or m[2] or m[3], 16)), new)
    return text if new == text else _unescaped(new)
