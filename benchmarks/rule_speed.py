"""The speed of validate against pandera, and of suggest against a pandas profile."""

import pandera.pandas as pandera
from figures import record
from pandera import Check
from workloads import best_of_three, flights, flights_x10, pandas_profile

import dqlab
from dqlab import rules

NOT_NULL = ("year", "month", "day", "sched_dep_time", "sched_arr_time", "carrier", "flight", "origin", "dest")
RANGES = {
    "year": (2000, 2100),
    "month": (1, 12),
    "day": (1, 31),
    "dep_time": (0, 2400),
    "sched_dep_time": (0, 2359),
    "dep_delay": (-60, 1440),
    "arr_time": (0, 2400),
    "sched_arr_time": (0, 2359),
    "arr_delay": (-120, 1440),
    "flight": (1, 9999),
    "air_time": (10, 800),
    "distance": (10, 6000),
    "hour": (0, 23),
    "minute": (0, 59),
}
PATTERNS = {"carrier": "[A-Z0-9]{2}", "tailnum": "[A-Z][A-Z0-9]{4,5}", "dest": "[A-Z]{3}"}
SETS = {"origin": ["EWR", "JFK", "LGA"], "carrier": "9E AA AS B6 DL EV F9 FL HA MQ OO UA US VX WN YV".split()}  # noqa: SIM905
LENGTHS = {"origin": (3, 3), "tailnum": (5, 6)}


def same_rules(ranges, patterns):
    ours = [
        *map(rules.not_null, NOT_NULL),
        *(rules.between(column, *ends) for column, ends in ranges.items()),
        *(rules.matches(*entry) for entry in patterns.items()),
        *(rules.one_of(*entry) for entry in SETS.items()),
        *(rules.length(column, *ends) for column, ends in LENGTHS.items()),
    ]
    checks = [
        *((column, Check.in_range(*ends)) for column, ends in ranges.items()),
        *((column, Check.str_matches(f"^{pattern}$")) for column, pattern in patterns.items()),
        *((column, Check.isin(values)) for column, values in SETS.items()),
        *((column, Check.str_length(*ends)) for column, ends in LENGTHS.items()),
    ]
    columns = {
        column: pandera.Column(
            checks=[c for own, c in checks if own == column], nullable=column not in NOT_NULL
        )
        for column in {*NOT_NULL, *dict(checks)}
    }
    assert len(ours) == 30
    return dqlab.Suite(ours), pandera.DataFrameSchema(columns)


def compare_validation(name, frame, suite, schema):
    def with_pandera():
        try:
            schema.validate(frame, lazy=True)
        except pandera.errors.SchemaErrors as failure:
            return len(failure.failure_cases)
        return 0

    assert suite.validate(frame).to_frame()["failing"].sum() == with_pandera()
    timed = best_of_three(dqlab=lambda: suite.validate(frame).to_frame(), pandera=with_pandera)
    ratio = timed["pandera"] / timed["dqlab"]
    record(f"validate, {name}", ratio, "times as fast as pandera")
    print(f"validate, {name}: {timed['dqlab']:.3f} s; pandera {timed['pandera']:.3f} s; {ratio:.1f}x")


def main():
    year, decade = flights(), flights_x10()
    compare_validation("all hold", decade, *same_rules(RANGES, PATTERNS))
    broken = same_rules(RANGES | {"dep_delay": (-30, 600)}, PATTERNS | {"tailnum": "N[A-Z0-9]{4,5}"})
    compare_validation("two are broken", decade, *broken)
    timed = best_of_three(
        dqlab=lambda: dqlab.DataQuality(year).suggest(),
        pandas=lambda: pandas_profile(year),
    )
    record("suggest on flights", timed["dqlab"] / timed["pandas"], "pandas profiles")
    print(f"suggest: {timed['dqlab']:.2f} s, or {timed['dqlab'] / timed['pandas']:.1f} pandas profiles")


if __name__ == "__main__":
    main()
