"""The server that vendors' client libraries are pointed at, as fixtures to import."""

import pytest

from tests.server.live import serving

KEY = "secret"


@pytest.fixture(scope="module")
def url(engine):
    """Some of these clients would send even loopback traffic to a proxy that the environment names."""
    with pytest.MonkeyPatch.context() as environment, serving(engine, api_key=KEY) as http:
        environment.setenv("no_proxy", "*")
        yield str(http.base_url)
