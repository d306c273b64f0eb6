"""The tuned numbers of `init` and of `suggest` in a project."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    # Rules are learned from the newest loads: two months of nights, or as many rows as take some seconds.
    most_loads: int = 60
    most_rows: int = 1_000_000
    # Besides its keys. More than a screen of rules is not read.
    most_rules: int = 8
    # Two of each weekday show how large a number gets, and which values keep coming.
    loads_for_limits: int = 14
    # A longer list of values is one of things, of which there will be new ones.
    most_listed: int = 20
    # Fewer rows may lack gaps by chance. Then so large a share of them only warns.
    rows_to_be_complete: int = 1000
    unseen_gaps: float = 0.25
    # At first, so many rows of a usual load may break a formula with a warning: one, and not two.
    odd_rows: float = 1.4
    # If no more of the loads that nobody has judged break a rule, the fault is theirs.
    most_faulty: float = 0.2
    # A rule that more of a load's rows break does not describe the table.
    most_tolerated: float = 0.5
    # Files that share so many rows or ids are versions of one table.
    shared_by_versions: float = 0.5
    # Fewer rows may all differ by chance, in a column whose name does not say that they must.
    rows_to_be_unique: int = 300
    # Columns are a key together if none of so many repeats came, which chance allows once in 20,000 times.
    repeats_by_chance: int = 10
    # A key may have a few repeats that are errors, if its name leaves no doubt.
    most_repeats: float = 0.01
    # The share of a column's values that the parent must have: if the names agree, and if only the values do.
    found_by_name: float = 0.7
    found_by_value: float = 0.9
    # Numbers count by their values alone if they are many and large, and the parent has few of those between.
    fewest_numbers: int = 20
    least_number: int = 10_000
    most_density: float = 0.1
    # Rows are appended in the order of a time if its rank correlation with their order is so high.
    in_order: float = 0.95
    # With so high a rank correlation, a column's median moves with the loads.
    trend: float = 0.8
    # A load's rows are of its night if half of them are within so many days of the date in its name.
    days_of_a_night: int = 3


TUNING = Tuning()
