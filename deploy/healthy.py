"""Exit with 0 if the server or edge that the FIRSTWORD_* variables describe is healthy on this machine."""

import http.client
import os
import ssl
import sys

host = os.environ.get("FIRSTWORD_HOST") or "127.0.0.1"
address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), int(os.environ.get("FIRSTWORD_PORT") or 8880)
if os.environ.get("FIRSTWORD_TLS_CERT"):
    # The certificate is for the server's public name, and not for its own address.
    connection = http.client.HTTPSConnection(*address, timeout=4, context=ssl._create_unverified_context())
else:
    connection = http.client.HTTPConnection(*address, timeout=4)
try:
    connection.request("GET", "/health")
    status = connection.getresponse().status
except OSError as error:
    sys.exit(f"/health does not answer: {error}")
sys.exit(0 if status == 200 else f"/health answers {status}")
