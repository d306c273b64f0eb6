"""Files of fixes, for people to edit: YAML with a version and a list, into which new proposals are merged."""

import json
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from dqlab.common.config import ListFile
from dqlab.common.files import FileVersions
from dqlab.common.yaml_layout import rewritten
from dqlab.common.yaml_text import Section
from dqlab.repair.fix import Fix, from_plain, to_plain
from dqlab.validation.rule_files import serialization

_TEXTS = ("question", "reason", "method", "decimal")
_CELLS = ("values", "mapping", "table", "missing", "always")
_SINCE_VERSION_2 = {"independent", "missing", "only_strays", "only", "exact_decimals", "latest_year"}
_PROPOSED = "# Checksums of the proposals, so that your edits and deletions stay:"
_SUBJECT = ("fix", "column", "by", "only")


def _fix(entry: Section) -> Fix:
    with entry.at(also=serialization.MISFITS):
        return from_plain(entry.fields(_TEXTS, _CELLS))


FILE = ListFile("fix", "fixes", 2, "- fix: trim", _fix)


def version_of(entries: Iterable[Mapping[str, object]]) -> int:
    """The lowest that can hold them, which more releases can read."""
    return 2 if any(_SINCE_VERSION_2 & entry.keys() for entry in entries) else 1


def to_yaml(fixes: Iterable[Fix]) -> str:
    entries = [to_plain(fix) for fix in fixes]
    return FILE.to_yaml(entries, version_of(entries))


_PROPOSED_LINE = re.compile(rf"^[ \t]*{re.escape(_PROPOSED)}(.*)\n?", re.MULTILINE)


class FixFile:
    """It is read at once, so that a slip is told before the search, and a change during it refused."""

    def __init__(self, path: Path) -> None:
        self._path, self._files = path, FileVersions()
        self._text, self._held = FILE.read_for_update(path, self._files)

    def update(self, proposals: Sequence[Fix]) -> int:
        """Says how many of the proposals gave way to the user's.

        Where she has added, answered, edited or deleted a fix, all of that kind and column stay as they are.
        """
        proposed = {word for line in _PROPOSED_LINE.findall(self._text) for word in line.split()}
        hers = {word.partition(":")[0] for word in proposed ^ set(map(_checksum, self._held))}
        fresh = [fix for fix in proposals if _subject(fix) not in hers]
        fixes, waiting = list[Fix](), fresh
        # Order can matter, so hers keep their places, and a proposal takes that of the one it replaces.
        for old in self._held if hers else ():
            subject = _subject(old)
            fixes += [old] if subject in hers else [fix for fix in waiting if _subject(fix) == subject]
            waiting = [fix for fix in waiting if _subject(fix) != subject]
        fixes += waiting
        checksums = {word for word in proposed if word.partition(":")[0] in hers} | set(map(_checksum, fresh))
        text = rewritten(_PROPOSED_LINE.sub("", self._text), to_yaml(self._held), to_yaml(fixes), "fixes")
        content = f"{text}\n{_PROPOSED} {' '.join(sorted(checksums))}\n"
        self._files.write(self._path, content.encode(), FILE.file_kind)
        return len(proposals) - len(fresh)


def _subject(fix: Fix) -> str:
    held = to_plain(fix)
    return _crc([held.get(name) for name in _SUBJECT])


def _checksum(fix: Fix) -> str:
    return f"{_subject(fix)}:{_crc(to_plain(fix))}"


def _crc(held: object) -> str:
    return f"{zlib.crc32(json.dumps(held).encode()):08x}"
