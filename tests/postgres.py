"""A real PostgreSQL on loopback, from the programs that `make .venv/postgres/installed` puts in place.

with Server() as server:
    Memory(server.url())
"""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

PROGRAMS = (Path(__file__).parents[1] / ".venv" / "postgres").resolve()
PASSWORD = "hunter2-of-the-tests"
_NOBODY = 65534


def is_installed():
    return (PROGRAMS / "bin" / "postgres").exists()


class Server:
    """`settings` are the server's own. Without `vector`, pgvector is not installed on it."""

    def __init__(self, *, vector=True, **settings):
        self._vector = vector
        self._settings = settings
        self._schemas = itertools.count()
        self._process = None
        # It refuses to run as root.
        self._user = {"user": _NOBODY, "group": _NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="pg", dir="/tmp"))  # short: see _copy_programs
        self.data = self.folder / "data"
        try:
            self._create()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.stop(immediate=True)
        shutil.rmtree(self.folder)

    def url(self, database="postgres", *, user="hardwon", schema=None):
        """Of a new store, unless it is given the schema of an old one."""
        schema = schema or f"store_{next(self._schemas)}"
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{self.port}/{database}?schema={schema}"

    def connect(self, url=None):
        """A connection of the test's own, to the schema of a store if its URL is given."""
        import psycopg

        place, _, schema = (url or self.url(schema="public")).partition("?schema=")
        return psycopg.connect(place, autocommit=True, options=f"-c search_path={schema}")

    def sql(self, statement, url=None):
        with self.connect(url) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def start(self):
        import psycopg

        settings = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": ""}
        settings |= {"shared_buffers": "64MB", **self._settings}
        flags = [f"--{name}={value}" for name, value in settings.items()]
        self._process = self._run("postgres", "-D", self.data, *flags)
        deadline = time.monotonic() + 300
        while True:
            try:
                return self.connect().close()
            except psycopg.OperationalError:
                assert self._process.poll() is None and time.monotonic() < deadline, self.log()
                time.sleep(0.05)

    def stop(self, *, immediate=False):
        """An immediate stop is a crash: the next start recovers from the write-ahead log."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT if immediate else signal.SIGINT)
            self._process.wait()

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def _copy_programs(self):
        """The other user may be unable to read the checkout. conda-forge's server knows where it was put by
        a path in its binary, so that is overwritten as conda does it, with one of the same length.
        """
        absent = shutil.ignore_patterns("terminfo", "postgres", *["vector*"] * (not self._vector))
        for part in ("bin", "lib", "share"):
            shutil.copytree(PROGRAMS / part, self.folder / part, True, absent, _link_or_copy)
        old, server = bytes(PROGRAMS), self.folder / "bin" / "postgres"
        new = bytes(self.folder).rjust(len(old), b"/")
        server.write_bytes((PROGRAMS / "bin" / "postgres").read_bytes().replace(old, new))
        server.chmod(0o755)

    def _create(self):
        self._copy_programs()
        (self.folder / "password").write_text(PASSWORD)
        if self._user:
            for owned in (self.folder, self.folder / "password"):
                os.chown(owned, _NOBODY, _NOBODY)
        # A locale that orders text, and changes its case, otherwise than SQLite does.
        flags = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en", "--no-sync"]
        flags += [
            "--username=hardwon",
            "--auth=scram-sha-256",
            "--pwfile=password",
            "-L",
            self.folder / "share",
        ]
        assert self._run("initdb", "-D", self.data, *flags).wait() == 0, self.log()
        self.port = free_port()

    def _run(self, program, *arguments):
        with (self.folder / "log").open("a") as log:
            command = [self.folder / "bin" / program, *arguments]
            return subprocess.Popen(
                command, stdout=log, stderr=log, cwd=self.folder, env={"TZ": "GMT"}, **self._user
            )


def free_port():
    """Below the range that the system hands out, so that no other socket takes it during a restart."""
    for port in range(10_000 + os.getpid() % 200 * 100, 32_000):
        try:
            with socket.create_server(("127.0.0.1", port)):
                return port
        except OSError:
            continue
    raise OSError("no port is free")


def _link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
