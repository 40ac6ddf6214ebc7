import pytest

from hardwon.store import Store
from hardwon.store.sqlite import SQLiteDatabase


@pytest.fixture(params=["sqlite file", "sqlite memory"])
def database(request, path):
    """An empty database of each kind. Another kind joins the contract by being added here."""
    database = SQLiteDatabase(str(path) if request.param == "sqlite file" else ":memory:", busy_timeout=30)
    yield database
    database.close()


@pytest.fixture
def store(database):
    return Store(database)
