"""A PostgreSQL server of the tests' own, on a free port of the loopback interface."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import pytest

USER = "tuner"
PASSWORD = "Zq7secret @:/?#&=%41{x}'\"\\ é tail9"
TELLTALES = ("Zq7secret", "tail9")  # which no way of quoting changes


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    def __init__(self, programs, folder):
        self.port = free_port()
        self._programs, self._folder = programs, folder
        self._as_user = {"cwd": folder}
        (folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # whom PostgreSQL refuses
            self._as_user |= {"user": "nobody", "extra_groups": []}
            for path in (folder, folder / "password"):
                shutil.chown(path, "nobody")
        options = ["--no-sync", "--auth=scram-sha-256", "--pwfile=password", "--locale=C", "--encoding=UTF8"]
        command = [programs / "initdb", *options, "--username", USER, "data"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self._as_user)

    def start(self):
        import psycopg

        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]
        self._process = subprocess.Popen([self._programs / "postgres", *options], **self._as_user)
        for _ in range(600):
            try:
                return self.execute("SELECT 1")
            except psycopg.OperationalError:
                assert self._process.poll() is None, "the server ended"
                time.sleep(0.05)
        pytest.fail("the server does not answer")

    def stop(self):
        self._process.send_signal(signal.SIGINT)  # which ends its clients' sessions
        self._process.wait()

    def execute(self, statement, url=None):
        import psycopg

        with psycopg.connect(url or self.url("postgres"), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def url(self, database):
        return f"postgresql://{USER}:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/{database}"

    def empty_database(self):
        if not self.execute("SELECT 1 FROM pg_database WHERE datname = 'studies'"):
            self.execute("CREATE DATABASE studies")
        self.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public", self.url("studies"))
        return self.url("studies")


@contextmanager
def running_server():
    pytest.importorskip("psycopg", reason="needs the postgres extra")
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        pytest.skip("needs PostgreSQL's server: apt install postgresql")
    # Not in pytest's own folder, which another user cannot enter.
    with tempfile.TemporaryDirectory() as folder:
        server = Server(found[-1].parent, Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.stop()
