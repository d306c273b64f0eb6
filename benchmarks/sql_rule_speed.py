"""Thirty rules of rows on flights x10 inside DuckDB and PostgreSQL, against SQL written by hand.

`--memory N` checks N copies of flights in PostgreSQL in a process of its own, and prints its peak memory.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import duckdb
import psycopg
import pyarrow as pa
import pyarrow.csv
from figures import record
from rule_speed import LENGTHS, NOT_NULL, PATTERNS, RANGES, SETS, same_rules
from workloads import best_of_three, flights

import dqlab

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from databases import running_postgres

# With one rule that is streamed, and a key.
_MEASURED = """
import sys, dqlab
suite = dqlab.Suite.from_yaml(sys.stdin.read())
suite += [dqlab.rules.holds("round(distance / 60) >= 0"), dqlab.rules.unique("flight", "carrier")]
suite.validate(dqlab.connect(sys.argv[1])["flights"]).failing_rows(limit=100)
print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1])
"""


def failures_by_hand(matches):
    return [
        *(f"{column} is null" for column in NOT_NULL),
        *(f"{column} not between {low} and {high}" for column, (low, high) in RANGES.items()),
        *(f"not {matches.format(column, pattern)}" for column, pattern in PATTERNS.items()),
        *(f"{column} not in {tuple(values)}" for column, values in SETS.items()),
        *(f"length({column}) not between {low} and {high}" for column, (low, high) in LENGTHS.items()),
    ]


def timed(connection, matches, **others):
    suite, failures = same_rules(RANGES, PATTERNS)[0], failures_by_hand(matches)
    one = f"select {', '.join(f'count(*) filter (where {test})' for test in failures)} from flights"

    def ours():
        return suite.validate(dqlab.connect(connection)["flights"]).to_frame()["failing"].tolist()

    def each():
        return [connection.execute(f"select count(*) from flights where {t}").fetchone()[0] for t in failures]

    assert ours() == list(connection.execute(one).fetchone())
    return best_of_three(dqlab=ours, one=lambda: connection.execute(one).fetchall(), each=each, **others)


def with_pointblank(url):
    import ibis
    import pointblank

    plan = pointblank.Validate(ibis.connect(url).table("flights"))
    for column in NOT_NULL:
        plan = plan.col_vals_not_null(column)
    for column, ends in RANGES.items():
        plan = plan.col_vals_between(column, *ends, na_pass=True)
    for column, pattern in PATTERNS.items():
        plan = plan.col_vals_regex(column, f"^{pattern}$", na_pass=True)
    for column, values in SETS.items():
        plan = plan.col_vals_in_set(column, values)
    for column, (low, high) in LENGTHS.items():
        plan = plan.col_vals_regex(column, f"^.{{{low},{high}}}$", na_pass=True)
    return plan.interrogate(collect_extracts=False, collect_tbl_checked=False)


def load(connection, rows, copies):
    types = {pa.int64(): "bigint", pa.float64(): "float8", rows["time_hour"].type: "timestamptz"}
    columns = (f"{field.name} {types.get(field.type, 'text')}" for field in rows.schema)
    connection.execute(f"create unlogged table one ({', '.join(columns)})")
    pa.csv.write_csv(rows, text := pa.BufferOutputStream())
    with connection.cursor().copy("copy one from stdin (format csv, header)") as copy:
        copy.write(memoryview(text.getvalue()))
    connection.execute(
        f"create unlogged table flights as select one.* from generate_series(1, {copies}), one"
    )
    connection.execute("vacuum analyze flights")


def report(name, seconds):
    print(f"{name}: " + "; ".join(f"{way} {taken:.2f} s" for way, taken in seconds.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", type=int)
    parser.add_argument("--pointblank", action="store_true", help="needs pointblank and ibis for PostgreSQL")
    given, rows = parser.parse_args(sys.argv[1:] if __name__ == "__main__" else []), flights()
    rows = pa.Table.from_pandas(rows, preserve_index=False)
    if not given.memory:
        with duckdb.connect() as connection:
            connection.register("one", rows)
            connection.execute("create table flights as select one.* from range(10), one")
            report("DuckDB", seconds := timed(connection, "regexp_full_match({}, '{}')"))
            record("30 rules in DuckDB", seconds["dqlab"] / seconds["one"], "hand-written queries")
    with running_postgres() as address, psycopg.connect(url := f"postgresql://{address}") as connection:
        connection.autocommit = True
        load(connection, rows, given.memory or 10)
        if given.memory:
            text, command = same_rules(RANGES, PATTERNS)[0].to_yaml(), [sys.executable, "-c", _MEASURED, url]
            peak = subprocess.run(command, input=text, text=True, check=True, stdout=subprocess.PIPE).stdout
            print(f"{given.memory} copies: {int(peak.split()[-1]) / 1024:.0f} MB")
            return
        others = {"pointblank": lambda: with_pointblank(url)} if given.pointblank else {}
        report("PostgreSQL", seconds := timed(connection, "{} ~ '^{}$'", **others))
        record("30 rules in PostgreSQL", seconds["each"] / seconds["dqlab"], "times as fast as a query each")


if __name__ == "__main__":
    main()
