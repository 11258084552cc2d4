"""A small hub on this machine, which the real client downloads from."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from firstword.models.hub import PIPER, Hub
from tests.models.toy_piper import write_voice


class LocalHub(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder = folder
        self.files = {}
        self.requests = []
        self.answering = threading.Event()
        self.answering.set()
        self.index = {}

    def client(self, offline=False):
        return Hub(self.folder / "cache", offline=offline, endpoint=f"http://127.0.0.1:{self.server_port}")

    def add(self, repo, filename, content):
        self.files[f"/{repo.id}/resolve/{repo.revision}/{filename}"] = content

    def add_piper(self, name, aliases=(), **options):
        path = write_voice(self.folder, name, **options)
        filename = f"some/folder/{name}.onnx"
        self.add(PIPER, filename, path.read_bytes())
        self.add(PIPER, f"{filename}.json", path.with_name(f"{name}.onnx.json").read_bytes())
        self.index[name] = {"files": {filename: {}, f"{filename}.json": {}}, "aliases": aliases}
        self.add(PIPER, "voices.json", json.dumps(self.index).encode())


def etag(path, content):
    """As the hub's: git's hash for text, and SHA-256 for large files."""
    if path.endswith(".json"):
        return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    return hashlib.sha256(content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path.rpartition("/")[2])
        self.server.answering.wait()
        content = self.server.files.get(self.path)
        self.send_response(404 if content is None else 200)
        self.send_header("Content-Length", str(len(content or b"")))
        if content is not None:
            self.send_header("X-Repo-Commit", self.path.split("/")[4])
            self.send_header("ETag", f'"{etag(self.path, content)}"')
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.files.get(self.path, b""))

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    server = LocalHub(tmp_path)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.answering.set()
    server.shutdown()
    server.server_close()
