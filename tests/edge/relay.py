"""A TCP relay in front of a backend, which can fail as a machine or a network does."""

import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, port):
        self.port = port
        self.upstream = bytearray()
        """All that has been sent to the backend."""
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._sockets, self._stuck, self._refusing = [], set(), False
        self._joining = threading.Lock()
        """So that `kill` meets no connection that is half made."""
        self._flowing = threading.Event()
        self._flowing.set()
        self.busiest = None
        """The connection that last brought audio."""
        threading.Thread(target=self._accept, daemon=True).start()

    def kill(self):
        """Every connection ends, and new ones too."""
        with self._joining:
            self._refusing = True
            while self._sockets:
                _end(self._sockets.pop())

    def partition(self):
        """Nothing passes, and neither end is told."""
        self._flowing.clear()

    def lose_one_connection(self):
        self._stuck.add(self.busiest)

    def mend(self):
        self._refusing = False
        self._flowing.set()

    def close(self):
        self.mend()
        self.kill()
        _end(self._listener)

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                with self._joining:
                    self._join(near)

    def _join(self, near):
        try:
            if self._refusing:
                raise ConnectionRefusedError
            far = socket.create_connection(("127.0.0.1", self.port))
        except OSError:
            _end(near)
            return
        self._sockets += [near, far]
        # Before either is carried, which may close the other.
        for end in (near, far):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for ends in ((near, far, True), (far, near, False)):
            threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, destination, is_upstream):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                self._flowing.wait()
                if is_upstream:
                    self.upstream += data
                elif len(data) > 4000:
                    self.busiest = source
                if source not in self._stuck:
                    destination.sendall(data)
        self._flowing.wait()
        _end(destination)


def _end(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
