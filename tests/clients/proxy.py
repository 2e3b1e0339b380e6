"""A link to a server, which can lose an answer."""

import contextlib
import socket
import threading


class Proxy:
    def __init__(self, address):
        host, port = address.split(":")
        self.server, self.listener = (host, int(port)), socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.sockets, self.deaf, self.ended = [], [], set()
        threading.Thread(target=self.accept, daemon=True).start()

    @contextlib.contextmanager
    def losing_answers(self):
        """Those of the connections that are open now, which are then cut."""
        self.deaf = list(self.sockets)
        yield
        cut(self.deaf)

    def open_connections(self) -> int:
        return len(set(self.sockets) - self.ended)

    def close(self):
        cut([self.listener, *self.sockets])

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, far = self.listener.accept()[0], socket.create_connection(self.server)
                self.sockets.append(near)
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self.copy, args=ends, daemon=True).start()

    def copy(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if sink not in self.deaf:
                    sink.sendall(data)
        cut([source, sink])
        self.ended.add(source)


def cut(sockets):
    for one in sockets:
        with contextlib.suppress(OSError):
            one.shutdown(socket.SHUT_RDWR)
