"""Finding the modules that register things."""

import sys

from dqlab.common.registry import import_all


def test_it_walks_sub_packages_and_skips_private_modules(tmp_path, monkeypatch):
    for name in ("__init__", "a", "_b", "inner/__init__", "inner/c"):
        (file := tmp_path / "plugs" / f"{name}.py").parent.mkdir(exist_ok=True)
        file.touch()
    monkeypatch.syspath_prepend(tmp_path)
    import_all("plugs")
    found = {name for name in sys.modules if name.startswith("plugs.")}
    assert found == {"plugs.a", "plugs.inner", "plugs.inner.c"}
