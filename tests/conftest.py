import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import postgres
import pytest

from hardwon import Memory
from hardwon.connect.hooks import headless

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
IN_CI = bool(os.environ.get("CI"))  # read now, since no test sees the variable


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="keep the `path` fixture's store in PostgreSQL")


def pytest_configure():
    """Every property test draws the same examples on every run, and none depends on the clock."""
    if find_spec("hypothesis") is None:  # in Harbor's environment
        return
    from hypothesis import HealthCheck, settings
    from hypothesis.internal.conjecture import providers

    settings.register_profile(
        "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )
    settings.load_profile("seeded")
    # It would also draw the constants of the modules loaded so far, which depend on the order of the tests.
    providers._get_local_constants = lambda: providers._local_constants


def unavailable(reason):
    """Users may lack a heavy part. CI may not, so that nothing there passes by being skipped."""
    (pytest.fail if IN_CI else pytest.skip)(reason)


@pytest.fixture(scope="session")
def missing():
    return unavailable


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        unavailable("needs the public data sets in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def require():
    def check(module, extra):
        if find_spec(module) is None:
            unavailable(f"needs the '{extra}' extra")

    return check


@pytest.fixture(scope="session")
def small_model(require):
    """The name of a real model that runs in this process."""
    require("transformers", "torch")
    return f"local:{SMALL_MODEL}"


@pytest.fixture(scope="session")
def model_server(require, small_model, tmp_path_factory):
    """The name of the same model behind a real OpenAI-compatible server, `transformers serve`."""
    require("pydantic_ai", "models")
    if not all(map(find_spec, ("fastapi", "uvicorn"))):
        unavailable("needs transformers[serving]")
    with socket.create_server(("127.0.0.1", 0)) as free:
        host, port = free.getsockname()
    log = tmp_path_factory.mktemp("server") / "log"
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", SMALL_MODEL]
    command += ["--host", host, "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    environment = os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"}
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env=environment) as server,
    ):
        try:
            deadline = time.monotonic() + 600
            while not listens(host, port):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            yield f"openai:{SMALL_MODEL}@http://{host}:{port}/v1"
        finally:
            server.kill()


def listens(host, port):
    with suppress(OSError), socket.create_connection((host, port), timeout=1):
        return True
    return False


@pytest.fixture(autouse=True)
def clean_surroundings(tmp_path, monkeypatch):
    """No test sees the user's settings, or writes to the user's store."""
    for name in [name for name in os.environ if name.startswith("HARDWON_")]:
        monkeypatch.delenv(name)
    for name in (*headless.CI_VARIABLES, "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SESSION_ATTENDED"):
        monkeypatch.delenv(name, raising=False)  # hooks would take each test for a headless run
    monkeypatch.setenv("HARDWON_FSYNC", "0")  # these stores are thrown away
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))  # which holds the personal rules
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))  # where a hook notes what it cannot store
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def postgres_server(require):
    """A real server, which does not wait for the disk. Each of its URLs is a new store."""
    require("psycopg_pool", "postgres")
    if not postgres.is_installed():
        unavailable("needs PostgreSQL: run make .venv/postgres/installed")
    with postgres.Server(fsync="off") as server:
        yield server


@pytest.fixture
def url(postgres_server):
    url = postgres_server.url()
    yield url
    postgres_server.sql(f"DROP SCHEMA IF EXISTS {url.partition('schema=')[2]} CASCADE")


@pytest.fixture
def path(tmp_path, request):
    if request.config.getoption("postgres"):
        return request.getfixturevalue("url")
    return tmp_path / "memory.db"


@pytest.fixture
def memory(path):
    with Memory(path) as memory:
        yield memory
