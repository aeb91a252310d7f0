import functools
import hashlib
import http.server
import threading
from pathlib import Path

import pytest

import tfwpl
from tfwpl import downloads


class Flaky(http.server.SimpleHTTPRequestHandler):
    failures = 0

    def do_GET(self):
        Flaky.failures -= 1
        self.send_error(503) if Flaky.failures >= 0 else super().do_GET()


@pytest.fixture
def offer(tmp_path, monkeypatch):
    """Point the "reuters" download at a file on a loopback server."""
    (tmp_path / "file").write_bytes(b"content")
    monkeypatch.setattr(downloads, "_WAITS", (0, 0))
    handler = functools.partial(Flaky, directory=tmp_path)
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


@pytest.mark.parametrize(("name", "cause"), [("file", "checksum"), ("gone", "HTTP 404")])
def test_failure_keeps_nothing_and_says_which_file_to_put_where(offer, name, cause):
    offer(name, b"other content")
    with pytest.raises(tfwpl.InputError, match=rf"{cause}.*http://127.*data/corpus\.tgz"):
        tfwpl.download("reuters", data_dir="data")
    assert not list(Path("data").iterdir())


def test_a_busy_server_is_tried_again_and_the_file_is_an_ordinary_one(offer):
    offer("file", b"content")
    Flaky.failures = 5
    with pytest.raises(tfwpl.InputError, match="HTTP 503"):
        tfwpl.download("reuters", data_dir="data")
    assert tfwpl.download("reuters", data_dir="data").stat().st_mode == Path("file").stat().st_mode


def test_data_dir_comes_before_the_environment(monkeypatch):
    for folder in "ab":
        Path(folder).mkdir()
        Path(folder, "reuters21578.tar.gz").touch()
    monkeypatch.setenv("TFWPL_DATA", "b")
    assert downloads.find("reuters", "a").parent.name == "a"
    assert downloads.find("reuters", "elsewhere").parent.name == "b"
