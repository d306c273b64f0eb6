"""A header of several rows: names that span columns, and the rows of units or questions below them."""

import re
from collections import Counter
from collections.abc import Sequence

from dqlab.io.layout.rows import Columns, Kind, Row, is_common_name, kind_of

_SYMBOL = (
    r"(?:[kMGTcdmµμun]?(?:m|g|s|l|L|A|V|W|Wh|J|N|Pa|Hz|bar|mol|B|S|Ω)|[KCFtph]|min|hr|sec|[°º]\w?|deg\w*|"
    r"ppm|ppb|dBm?|rpm|psi|PSU|mph|kph|ft|in|lbs?|oz|mi|ha|yr|mmHg|bpm|k?cal|[%‰]\w*|[$£€¥₹]\S*|"
    r"USD|EUR|GBP|CHF|JPY|UTC|GMT|TS|RN)(?:\^-?\d|(?<=[a-zL])-\d|(?<=[mst])[23]|[²³])?"
)
_SPELLED = (
    r"(?:milli|centi|kilo)?(?:second|minute|hour|day|week|month|year|met(?:er|re)|gram|lit(?:er|re)|volt|"
    r"watt|mile|knot|tonne|dollar|euro|pound|count|unit|number|thousand|million)s?|per ?cent|celsius|kelvin"
)
_TYPES = r"(?:str(?:ing)?|text|int(?:eger)?|float|double|numeric|decimal|bool(?:ean)?|(?:date)?time|date)\d*"
_UNIT = re.compile(
    rf"(?:1/)?{_SYMBOL}(?:[/ .·*]{_SYMBOL})*|{_SYMBOL}/\S+|[(\[][^\d()\[\]][^()\[\]]*[)\]]|"
    rf"(?i:{_SPELLED}|{_TYPES})|"
    r"(?i:(?:y{2,4}|mm|dd|hh?|ss)(?:[-/.: T](?:y{2,4}|m{2,3}|dd|hh|ss))+)|'000s?|"
    # Hashtags of the Humanitarian Exchange Language, the formats of USGS files, and SurveyMonkey's fillers.
    r"#[a-z_]+(?: ?\+\w+)*|\d\d?[sdn]|(?:Open-Ended )?Response"
)
DESCRIPTION = "a row that describes the columns"
NO_UNIT = ("1", "1e-3")
# What people write for a value that they lack.
_EXCUSE = re.compile(
    r"(?i:unknown|missing|absent|pending|error|tb[acd]|n\.?[ad]\.?|n/k|nil\b.*|not? .*|"
    r"see .*|refused|withdrawn|closed|trace|\W?(redacted|suppressed)\W?)|"
    r"[A-Z]|[(\[]\w[)\]]|[<>]?\d[\d.,]*( ?[^\W\d_]{1,3}|\W.*)"
)


def remark(header: Sequence[Row], row: Row, body: Columns, below: Columns) -> str | None:
    """What a row under the names is, if it describes the columns and holds no data.

    `below` are all the rows under it, and `body` those that are sure to be data.
    """
    is_whole = row.filled == header[-1].filled or len(row.cells) == 1 < len(header[-1].cells)
    if is_whole and re.fullmatch("[-=+: ]*[-=]{3}[-=+: ]*", str(row)) and not below.has(0, row[0]):
        return "a rule under the names"
    if body.repeats_in(row):
        return None
    if _asks(header[0], row, below):
        return "a row of questions"
    if body.typed and is_units(row, body):
        return "a row of units"
    if body.typed and not below.repeats_in(row) and (_describes(header, row, body) or wraps(row, body)):
        return DESCRIPTION
    return None


def _asks(names: Row, row: Row, below: Columns) -> bool:
    """Whether it has questions where the rows below have answers."""
    questions = [at for at in row.filled if row[at].endswith("?") and row[at].count(" ") > 1]
    if not questions or below.values_in(row) or any("?" in cell for own in below.rows for cell in own.cells):
        return False
    named = below.named_by(row)
    fits_names = any(_echoes(row[at], names[at]) or re.search(r"\d", names[at]) for at in questions)
    are_most = 2 * len(questions) > len(row.filled) and (
        bool(named) or fits_names or not below.has_label_like(row)
    )
    return len(below.rows) > 1 and (are_most or questions[0] in named)


def wraps(row: Row, body: Columns) -> bool:
    """Whether the row has only words above values, and lacks the first cell that every row of data has."""
    named = body.named_by(row)
    lacks_a_key = not row[0] and body.is_full(0) and len(body.rows) > 1 and _lacks_a_value(row, body)
    return lacks_a_key and named == row.filled and not (are_excuses(row, named) or body.repeats_in(row))


def is_units(row: Row, body: Columns) -> bool:
    units = {at for at in row.filled if _UNIT.fullmatch(row[at])}
    # ERDDAP writes 1 for what has no unit.
    units |= {at for at in row.filled if row[at] in NO_UNIT and len(units) > 2}
    if {row[at] for at in row.filled} == {"-"}:  # none has a unit
        return not row[0] and body.is_full(0) and body.typed.keys() >= set(row.filled)
    if not units or not units.issuperset(body.values_in(row)) or any(_lists_units(body, at) for at in units):
        return False
    rest = [at for at in row.filled if at not in units and kind_of(row[at]) is not Kind.MISSING]
    above_values = [at for at in units if at in body.typed]
    if rest:
        # A label beside marks such as (D) or S is a row whose values are withheld.
        is_record = any(at in body.worded and not is_common_name(row[at]) for at in rest)
        return len(above_values) >= max(2, len(rest)) and not is_record and not are_excuses(row, above_values)
    is_word = len(units) == 1 and min(units) in body.worded and row[min(units)] != "Response"
    return bool(above_values) or (_lacks_a_value(row, body) and len(body.rows) > 2 and not is_word)


def _lists_units(body: Columns, at: int) -> bool:
    return at in body.worded and all(map(_UNIT.fullmatch, body.column(at)))


def _describes(header: Sequence[Row], row: Row, body: Columns) -> bool:
    named = [at for at in body.named_by(row) if kind_of(row[at]) is Kind.WORD]
    if not named or body.values_in(row) or are_excuses(row, named):
        return False
    if any(at >= max(own.reach for own in header) and body.is_full(at) for at in body.counts):
        return False  # The values are those of a wider table below.
    distinct = {row[at] for at in named}
    if 2 * len(named) < sum(map(body.is_full, body.typed)) or 2 * len(distinct) <= len(named):
        return False
    echoes = sum(_echoes(row[at], header[0][at]) for at in row.filled)
    asks = any(cell.endswith("?") or cell.startswith('{"ImportId"') for cell in row.cells)
    labels = [at for at in row.filled if at in body.counts and at not in body.typed]
    is_misfit = any(body.is_unlike(at, row[at]) for at in labels)
    heads_codes = is_misfit and any(is_common_name(row[at]) for at in labels)
    if len(named) == 1:
        return echoes + asks > 1 or (heads_codes and len(labels) > 1)
    if echoes or asks or heads_codes:
        return True
    # "Ann,DNS,DNF,DSQ" is a record with no results. Names differ, and are longer or have a capital.
    are_names = all(" " in text or text.istitle() for text in distinct) or not body.has_label_like(row)
    return are_names and len(distinct) == len(named) and (len(named) > 2 or 0 in named)


def are_excuses(row: Row, columns: Sequence[int]) -> bool:
    """Whether the row's words in these columns of values are what people write in place of a value."""
    return 2 * sum(bool(_EXCUSE.fullmatch(row[at])) for at in columns) >= len(columns) > 0


def _lacks_a_value(row: Row, body: Columns) -> bool:
    return any(not row[at] and body.is_full(at) for at in body.typed)


def _echoes(text: str, name: str) -> bool:
    text, name = (re.sub(r"[\W_]", "", each).casefold() for each in (text, name))
    return len(name) > 1 and name in text


def continues(header: Sequence[Row], row: Row, body: Columns) -> bool:
    """Whether the row names columns that the rows above leave unnamed or name alike."""
    if not body.rows or body.values_in(row):
        return False
    names = [
        tuple(above[at] for above in header if above[at])
        for at in range(max(len(row.cells), header[0].reach, body.width))
    ]
    named = [at for at in body.named_by(row) if not body.has(at, row[at])]
    if not names[0] and row[0]:
        if row.is_single:
            return len(header) > 1  # pandas gives the name of the index a row of its own
        if len(named) == len(body.typed) > 0 and is_common_name(row[0]) and not are_excuses(row, named):
            return True
    # The row is the header's own if it fills each of several gaps there, and has gaps under names.
    gaps = [at for at in range(1, header[0].reach) if not names[at]]
    is_complement = len(gaps) > 1 and all(row[at] for at in gaps) and bool(names[0]) and not row[0]
    is_unused = not any(body.counts[at] for at in row.filled)
    if is_complement and (named or is_unused) and not row.has_values and not body.repeats_in(row):
        return True
    counts = Counter(names)
    lacking = [
        at for at, name in enumerate(names) if at and body.counts[at] and (not name or counts[name] > 1)
    ]
    if not (told := {at for at in lacking if row[at]}):
        return False
    if told.intersection(named) and len({row[at] for at in named}) > 1:
        return not (are_excuses(row, named) and body.has_label_like(row))
    # Text can only tell by what it lacks: a cell that every row of data has.
    lacks = any(name and not row[at] and body.is_full(at) for at, name in enumerate(names))
    return (
        lacks and len(told) == len(lacking) and len(body.rows) > 2 and not (row.is_single or row.has_values)
    )


def joined(header: Sequence[Row]) -> dict[int, str]:
    """Each column's name: its cells from the top down. A cell spans the empty ones to its right.

    >>> joined([Row(["Region", "2023", "", "All"]), Row(["", "Units", "Sales", ""])])
    {0: 'Region', 1: '2023 Units', 2: '2023 Sales', 3: 'All'}
    """
    width = max(row.reach for row in header)
    parts: list[list[str]] = [[] for _ in range(width)]
    for level, row in enumerate(header):
        # Where a span is written out, as for merged cells, an empty cell is just that.
        is_written_out = any(row[at] == row[at + 1] for at in row.filled)
        text = ""
        for at in range(width):
            has_below = any(lower[at] for lower in header[level + 1 :])
            starts_a_group = any(upper[at] not in ("", upper[at - 1]) for upper in header[:level])
            if row[at] or is_written_out or starts_a_group or not has_below:
                text = row[at]
            if text and text not in parts[at][-1:]:
                parts[at].append(text)
            if not has_below:
                text = ""
    return {at: " ".join(own) for at, own in enumerate(parts) if own}
