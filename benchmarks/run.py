"""Runs the speed and accuracy benchmarks one after another, and prints their figures as one table."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import figures
import pandas as pd

# Each script's arguments. Those of scans, live refresh and the browser are run by hand.
SCRIPTS = {
    "every_call": [],
    "profile_speed": [],
    "window_speed": [],
    "rule_speed": [],
    "rows_speed": [],
    "pipeline_speed": [],
    "feed_speed": [],
    "harm": ["next"],
    "published_rules": ["next"],
    "published_slips": ["next"],
    "first_look": ["{data}"],
    "confidence": ["{data}"],
    "conflicting_sources": ["{data}"],
    "repairs": ["{data}"],
    "csv_corpora": ["{data}/csv"],
    "learned_rules": ["{data}"],
    "anomaly_quality": ["{data}"],
    "imputation": ["{data}"],
    "feed_alerts": ["{data}/nab"],
    "feed_stories": [],
}


def measured(name, data, folder):
    """The script's own output goes to standard error. One that fails gives a row that says so."""
    path, script = folder / f"{name}.jsonl", Path(__file__).with_name(f"{name}.py")
    environment = os.environ | {figures.VARIABLE: str(path), "DQLAB_HOME": str(folder)}
    command = [sys.executable, script, *(argument.format(data=data) for argument in SCRIPTS[name])]
    if subprocess.run(command, env=environment, stdout=sys.stderr).returncode:
        return pd.DataFrame([{"script": name, "work": "FAILED", "value": float("nan"), "unit": ""}])
    return pd.read_json(path, lines=True).assign(script=name)[["script", "work", "value", "unit"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder of public data.")
    parser.add_argument("--only", nargs="+", choices=SCRIPTS, default=list(SCRIPTS), metavar="SCRIPT")
    parser.add_argument("--save", type=Path, help="Also write the table to this CSV file.")
    parser.add_argument("--against", type=Path, help="A table that was saved earlier, to show beside.")
    given = parser.parse_args()
    if not given.data.is_dir():
        parser.error(f"There is no folder {given.data}.")
    earlier = given.against and pd.read_csv(given.against).rename(columns={"value": "before"})
    with tempfile.TemporaryDirectory() as folder:
        table = pd.concat([measured(name, given.data, Path(folder)) for name in given.only])
    if given.save:
        table.to_csv(given.save, index=False)
    if earlier is not None:
        table = table.merge(earlier, how="left")
    print(table.to_string(index=False, float_format="{:,.4g}".format, na_rep=""))
    sys.exit(int(table["work"].eq("FAILED").any()))


if __name__ == "__main__":
    main()
