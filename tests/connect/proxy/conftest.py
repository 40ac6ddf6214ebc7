from contextlib import ExitStack

import pytest
from proxying import PATHS, Provider, serving


@pytest.fixture(params=PATHS)
def api(request):
    return request.param


@pytest.fixture
def proxy(memory):
    """Starts a provider with these replies, and returns it with a client of a proxy in front of it."""
    with ExitStack() as stack:

        def start(*replies, memory=memory, ids=None, **options):
            provider = stack.enter_context(Provider(*replies, **({"ids": ids} if ids else {})))
            server = serving(memory, upstream=provider.url, **options)
            return provider, stack.enter_context(server)

        yield start
