"""Writing new suggestions into a rule file that the user may have edited."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from dqlab.common import errors
from dqlab.common.files import FileVersions
from dqlab.common.yaml_layout import rewritten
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
        self._text, self.rules = rule_file.FILE.read_for_update(path, self._files)
        self._offered = {word for line in _OFFERED_LINE.findall(self._text) for word in line.split()}

    def has_offered(self, rule: Rule) -> bool:
        """Whether it was suggested before. If the file lacks it now, the user has deleted it."""
        return rule.id[:_ID_LENGTH] in self._offered

    def revise(self, replaced: Mapping[Rule, Rule | None], added: Sequence[Rule]) -> None:
        """A rule that is `replaced` by None is dropped, and may be suggested again."""
        rules = [*filter(None, (replaced.get(rule, rule) for rule in self.rules)), *added]
        make_folder_of(self._path)
        self._write(
            rules, (self._offered - _ids(replaced)) | _ids(rule for rule in rules if rule.is_suggested)
        )

    def update(self, suggestions: Sequence[Rule]) -> Update:
        """Only suggestions that are as they were written are replaced, or dropped if they no longer apply."""
        hers = [rule for rule in self.rules if not rule.is_as_suggested]
        present = {rule.id for rule in self.rules}
        new = [
            rule
            for rule in suggestions
            if not any(own.id == rule.id or edits.is_version_of(own, rule) for own in hers)
        ]
        wanted = [rule for rule in new if rule.id in present or not self.has_offered(rule)]
        current = {rule.id for rule in wanted}
        staying = [rule for rule in self.rules if not rule.is_as_suggested or rule.id in current]
        rules = edits.merged(staying, wanted)
        # A suggestion that lapses by itself was not deleted, and may come back.
        lapsed = _ids(rule for rule in self.rules if rule not in staying)
        self._write(rules, (self._offered - lapsed) | _ids(suggestions))
        return Update(len(rules), len(hers), len(new) - len(wanted))

    def _write(self, rules: Sequence[Rule], offered: set[str]) -> None:
        old, new = _OFFERED_LINE.sub("", self._text), rule_file.to_yaml(rules)
        text = _ending_with(offered, rewritten(old, rule_file.to_yaml(self.rules), new, "rules"))
        if "\r\n" in self._text:
            text = text.replace("\n", "\r\n")
        self._files.write(self._path, text.encode(), rule_file.FILE.file_kind)


def make_folder_of(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as cause:
        raise errors.file_problem("save to", path, cause) from cause


def _ids(rules: Iterable[Rule]) -> set[str]:
    return {rule.id[:_ID_LENGTH] for rule in rules}


def to_yaml(suggestions: Sequence[Rule]) -> str:
    """The text of a new file."""
    return _ending_with(_ids(suggestions), rule_file.to_yaml(suggestions))


def _ending_with(offered: set[str], text: str) -> str:
    return f"{text}\n{_OFFERED} {' '.join(sorted(offered))}\n"
