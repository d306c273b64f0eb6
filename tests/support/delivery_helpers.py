"""Servers on 127.0.0.1 that the delivery tests start for themselves."""

import contextlib
import email
import email.policy
import http.server
import json
import os
import shutil
import socket
import subprocess
import threading

import pytest
from aiosmtpd.controller import Controller
from helpers import until

HOST = "127.0.0.1"


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


class RedisServer:
    """It saves only when told to, so it comes back empty or with an older state."""

    password = "p@ss/w:rd#1"

    def __init__(self, folder):
        if not shutil.which("redis-server"):
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("redis-server is not on PATH")
        self.folder, self.port, self.process = folder, free_port(), None
        self.url = f"redis://:${{TEST_REDIS_PASSWORD}}@{HOST}:{self.port}/0"

    def client(self):
        import redis

        return redis.Redis(HOST, self.port, password=self.password)

    def start(self):
        options = {
            "port": self.port,
            "bind": HOST,
            "dir": self.folder,
            "save": "",
            "requirepass": self.password,
        }
        words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
        self.process = subprocess.Popen(["redis-server", *words], stdout=subprocess.PIPE, text=True)
        assert any("ready to accept connections" in line.lower() for line in self.process.stdout)

    def kill(self):
        self.process.kill()
        self.process.communicate()


@contextlib.contextmanager
def running_redis(folder, monkeypatch):
    server = RedisServer(folder)
    monkeypatch.setenv("TEST_REDIS_PASSWORD", server.password)
    server.start()
    try:
        yield server
    finally:
        if server.process.poll() is None:
            server.kill()


class Inbox:
    def __init__(self):
        self.mails, self.refusals, self.is_refusing = [], 0, False
        self.port = free_port()
        self.url = f"mailto://{HOST}:{self.port}?from=dqlab@example.org&to=ops@example.org"

    async def handle_DATA(self, _server, _session, envelope):
        if self.is_refusing:
            self.refusals += 1
            return "451 Try again later"
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    @property
    def subjects(self):
        return [mail["Subject"] for mail in self.mails]

    def lines(self, place=-1):
        text = self.mails[place].get_body(["plain"]).get_content()
        return text.replace("\xa0", " ").strip().splitlines()


@contextlib.contextmanager
def running_smtp(**options):
    inbox = Inbox()
    controller = Controller(inbox, hostname=HOST, port=inbox.port, server_hostname="localhost", **options)
    controller.start()
    try:
        yield inbox
    finally:
        controller.stop()


class _Hook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        post = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status == 200:
            self.server.posts.append(post)
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def running_webhook(monkeypatch):
    monkeypatch.setenv("no_proxy", HOST)
    with http.server.HTTPServer((HOST, 0), _Hook) as server:
        server.posts, server.status, server.place = [], 200, f"{HOST}:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            until(lambda: not thread.is_alive())
