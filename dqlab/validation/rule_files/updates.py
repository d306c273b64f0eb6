"""Writing new suggestions into a rule file that the user may have edited."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from dqlab.common.files import FileVersions
from dqlab.common.yaml_comments import with_comments
from dqlab.validation.accepted import edits
from dqlab.validation.rule import Rule
from dqlab.validation.rule_files import rule_file

_OFFERED = "# Suggested so far, so that a rule which you delete stays out:"
_OFFERED_LINE = re.compile(rf"^[ \t]*{re.escape(_OFFERED)}(.*)\n?", re.MULTILINE)
_ID_LENGTH = 8


class Update(NamedTuple):
    """How many rules the file has now, how many of them are the user's, and how many she had deleted."""

    rules: int
    kept: int
    left_out: int


class RuleFile:
    """It is read at once, so that a slip is told before the learning, and a change during it refused."""

    def __init__(self, path: Path) -> None:
        self._path, self._files = path, FileVersions()
        self._text, self._held = rule_file.FILE.read_for_update(path, self._files)

    def update(self, suggestions: Sequence[Rule]) -> Update:
        """Only suggestions that are as they were written are replaced, or dropped if they no longer apply."""
        offered = {word for line in _OFFERED_LINE.findall(self._text) for word in line.split()}
        hers = [rule for rule in self._held if not rule.is_as_suggested]
        present = {rule.id for rule in self._held}
        new = [
            rule
            for rule in suggestions
            if not any(own.id == rule.id or edits.is_version_of(own, rule) for own in hers)
        ]
        wanted = [rule for rule in new if rule.id in present or rule.id[:_ID_LENGTH] not in offered]
        current = {rule.id for rule in wanted}
        staying = [rule for rule in self._held if not rule.is_as_suggested or rule.id in current]
        rules = edits.merged(staying, wanted)
        # A suggestion that lapses by itself was not deleted, and may come back.
        offered -= {rule.id[:_ID_LENGTH] for rule in self._held if rule not in staying}
        offered |= {rule.id[:_ID_LENGTH] for rule in suggestions}
        text = with_comments(rule_file.to_yaml(rules), _OFFERED_LINE.sub("", self._text), "rules")
        self._files.write(self._path, _ending_with(offered, text).encode(), rule_file.FILE.file_kind)
        return Update(len(rules), len(hers), len(new) - len(wanted))


def to_yaml(suggestions: Sequence[Rule]) -> str:
    """The text of a new file."""
    return _ending_with({rule.id[:_ID_LENGTH] for rule in suggestions}, rule_file.to_yaml(suggestions))


def _ending_with(offered: set[str], text: str) -> str:
    return f"{text}\n{_OFFERED} {' '.join(sorted(offered))}\n"
