"""Every notebook runs, leaves no file behind, and prints what its words claim."""

import re
from pathlib import Path

import nbformat
import pytest
from jupyter_client import KernelManager
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[2] / "notebooks"
NAMES = sorted(path.stem for path in FOLDER.glob("*.ipynb"))

# What the text says, and a pattern that the output must then hold.
CLAIMS = {
    "tour": {
        "£104,720 in a day": r"revenue has 3 extreme values: 104,720",
        "308 cups at £3.40": r"Station .* 308 +3\.4 +104,720",
        "On three days": r"3 of 1,464 rows",
        "off by about 1.6 °C": r"linear +1\.(5[5-9]|6[0-4]?) ",
        "it is caught at once": r"2026-01-01 +Station",
        "one HTML file": r"report\.html\n.*rules\.yaml",
    },
    "time": {
        "2.5% of the flights": r"Cancelled in 2013: 2\.5%",
        "worst two days it is more than half": r"0\.5\d\n.*0\.5\d\n.*0\.2",
        "Thanksgiving comes second": r"(?m)^08 February: .*\n28 November: ",
        "left earlier in the day": r"mean of dep_time was 1,1\d\d.*about 1,3\d\d",
        "from 5.1% to 1.7%": r"5\.1%, or 1\.7%",
    },
    "constraints": {
        "only the 12th fails": r"Of 28 days, these failed: \[12\]",
        "1,048 mph at Newark": r"EWR .* 1048\.36",
        "the other 71": r"71 good rows",
    },
    "imputation": {
        "missing in 76 hours": r"Filled 76 values",
        "the longest is 5 hours": r"pressure +76 +10\.2% +1 +40 +1 +5 ",
        "(`pchip`) beats": r"best imputer for pressure is pchip",
        "under half a millibar": r"pchip +76 +0 +0\.[0-4]",
        "do not fall at random": r"Whether pressure is missing depends on temp",
        "fills a later batch": r"80 before, 0 after",
    },
    "repair": {
        "three likely faults": r"(?s)(confidence 0\.8\).*){3}",
        "between two readings of 57 °F": r"57\.\d+ .*\n.* 13\.10 .*\n.* 57\.",
        "becomes 57.1 °F": r"02:00:00\+00:00 +57\.11",
        "rebuild the original": r"The original is back: True",
    },
    "refresh": {
        "runs all five": r"Refreshed 5 metrics",
        "An append never refreshes": r"rows\(\) +5166 +12148",
        "all 336,776 flights": r"(?m)^0 stale rows\s+name.*\n.*rows\(\) +336776",
    },
    "feeds": {
        "one incident, for an empty": r"10 January 00:00.* from 23:00 to 00:00, received none\s+The last",
        "leaves at 17:28": r"The last departure: 17:28",
        "The first was raised at 16:00": r"3 new incidents\n08 February 16:00.* EWR.*\n.* LGA.*\n.* JFK",
    },
    "project": {
        "the keys between them": r"carrier must be .* carriers",
        "all 21 nights": r"flights +passed +21 new loads",
        "in lower case": r"(?s)2013-01-22.parquet\n +failed .*Values: ua",
        "a third of the rows": r"2013-01-23.parquet\n +failed .*(size|row)",
        "sent again": r"Passed now: True",
        "the rule that it would loosen": r"(?s)loosen +origin .*The next night passes: True",
    },
    "pipelines": {
        "27,004 rows, 606": r"27,004 rows in = 26,398 out \+ 0 filtered \+ 606 quarantined",
        "521 never left": r"521 never left",
        "about 4 minutes": r"Made up on average: 4 minutes",
        "the same bytes": r"3 files, the same: True",
    },
}


def read(name):
    return nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)


def words_of(notebook):
    return "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")


@pytest.fixture(scope="module")
def workplace(tmp_path_factory):
    return tmp_path_factory.mktemp("notebooks")


@pytest.fixture(scope="module")
def kernel(workplace):
    """One for all the notebooks, because the imports take longer than most of them."""
    manager = KernelManager(client_class="jupyter_client.asynchronous.AsyncKernelClient")
    # With no folders to search, the kernel is this Python, whatever the user has installed.
    manager.kernel_spec_manager.kernel_dirs = []
    manager.start_kernel(cwd=workplace)
    yield manager
    manager.shutdown_kernel(now=True)


@pytest.mark.parametrize("name", NAMES)
def test_a_notebook_prints_what_it_claims(name, kernel, workplace):
    notebook = read(name)
    assert not any(cell.get("outputs") for cell in notebook.cells), "Clear the outputs before committing."
    notebook.cells.insert(0, nbformat.v4.new_code_cell("%reset -f"))
    client = NotebookClient(notebook, km=kernel, timeout=300, store_widget_state=False)
    try:
        client.execute()
    finally:
        client.kc.stop_channels()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    # A warning would be shown in red. Progress bars go there too.
    assert not [out.text for out in outputs if out.get("name") == "stderr" and "Warning" in out.text]
    # The kernel cuts printed text into pieces wherever it happens to flush.
    printed = "".join(out.get("text") or f"\n{out.data.get('text/plain', '')}\n" for out in outputs)
    for claim, pattern in CLAIMS[name].items():
        assert claim in words_of(notebook)
        assert re.search(pattern, printed), f"Nothing bears out {claim!r} in:\n{printed}"
    assert list(workplace.iterdir()) == []


def test_the_tour_leads_to_every_notebook_and_no_link_is_dead():
    links = {name: set(re.findall(r"]\(([^)#]+)", words_of(read(name)))) for name in NAMES}
    assert links["tour"] >= {f"{name}.ipynb" for name in NAMES if name != "tour"}
    assert [link for found in links.values() for link in found if not (FOLDER / link).is_file()] == []
