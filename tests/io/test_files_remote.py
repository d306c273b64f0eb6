"""Web servers and other file systems, behind pyarrow's one interface."""

import gzip
import io
import pickle

import fsspec
import pandas as pd
import pytest
from fsspec.spec import AbstractFileSystem

import dqlab
from dqlab.common import errors
from dqlab.io.sources import locating

FILES = {
    "http://host/a.csv": b"n\n5\n",
    "http://host/a.csv.gz": gzip.compress(b"n\n5\n"),
    "http://host/a.parquet": pd.DataFrame({"n": [5]}).to_parquet(),
}


class _Stream(io.BytesIO):
    def seek(self, *_):
        raise ValueError("Cannot seek a streaming HTTP file")


class _Web(AbstractFileSystem):
    """Like fsspec's for a server that tells no sizes and sends no ranges."""

    etag = "1"

    def info(self, path, **_):
        if path not in FILES:
            raise FileNotFoundError(path) from OSError("403 Forbidden")
        return {"name": path, "type": "file", "size": None, "ETag": self.etag}

    def open(self, path, mode="rb", block_size=None, **_):
        assert block_size == 0
        return _Stream(FILES[path])


@pytest.fixture
def web(monkeypatch):
    monkeypatch.setattr(fsspec.core, "url_to_fs", lambda url: (_Web(), url))


@pytest.mark.parametrize("url", FILES)
def test_a_web_server_need_not_send_ranges(web, url):
    assert dqlab.read(url)["n"].tolist() == [5]


def test_a_web_servers_refusal_is_told(web):
    with pytest.raises(errors.Error, match="403 Forbidden"):
        dqlab.read("http://host/b.csv")


def test_a_web_files_version_is_its_etag(web, monkeypatch):
    [file] = locating.locate("http://host/a.csv", [])
    before = file.version()
    assert pickle.loads(pickle.dumps(file)).version() == before
    monkeypatch.setattr(_Web, "etag", "2")
    assert file.version() != before


def test_a_file_named_like_a_lakes_folder_is_no_lake():
    memory = fsspec.filesystem("memory")
    memory.pipe({"/lake/a.parquet": FILES["http://host/a.parquet"], "/lake/metadata": b"notes"})
    try:
        assert dqlab.read("memory://lake/*.parquet")["n"].tolist() == [5]
    finally:
        memory.rm("/lake", recursive=True)
