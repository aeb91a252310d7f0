import functools
import hashlib
import http.server
import threading
from pathlib import Path

import pytest

import tfwpl
from tfwpl import downloads


@pytest.fixture
def offer(tmp_path, monkeypatch):
    """Point the "reuters" download at a file on a loopback server."""
    (tmp_path / "file").write_bytes(b"content")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    server = http.server.HTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def point_at(name, content):
        url = f"http://127.0.0.1:{server.server_port}/{name}"
        resource = downloads.Resource(("corpus.tgz",), url, hashlib.sha256(content).hexdigest())
        monkeypatch.setitem(downloads.RESOURCES, "reuters", resource)

    yield point_at
    server.shutdown()
    server.server_close()


def test_downloads_once(offer):
    offer("file", b"content")
    assert tfwpl.download("reuters", data_dir="data").read_bytes() == b"content"
    offer("gone", b"content")
    assert tfwpl.download("reuters", data_dir="data") == Path("data/corpus.tgz")


@pytest.mark.parametrize(("name", "cause"), [("file", "checksum"), ("gone", "HTTPError")])
def test_failure_keeps_nothing_and_says_which_file_to_put_where(offer, name, cause):
    offer(name, b"other content")
    with pytest.raises(tfwpl.InputError, match=rf"{cause}.*http://127.*data/corpus\.tgz"):
        tfwpl.download("reuters", data_dir="data")
    assert not list(Path("data").iterdir())


def test_data_dir_comes_before_the_environment(monkeypatch):
    for folder in "ab":
        Path(folder).mkdir()
        Path(folder, "reuters21578.tar.gz").touch()
    monkeypatch.setenv("TFWPL_DATA", "b")
    assert downloads.find("reuters", "a").parent.name == "a"
    assert downloads.find("reuters", "elsewhere").parent.name == "b"
