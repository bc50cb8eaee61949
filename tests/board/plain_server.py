"""The board against a plain socket on loopback, for replies that the rig's server never gives."""

import contextlib
import socket
import threading

from rig.board.protocol.requests import Placement, Target, get_fields

# The board's time runs fast, and the server's thread may be slow.
_PATIENT = {"IDLE": 3_600_000}


@contextlib.contextmanager
def serving(*responses):
    """Gives its port and the requests so far. Each response ends with a FIN, and gets the port in
    place of `{port}`."""
    requests = []

    def serve():
        with contextlib.suppress(OSError):
            for response in responses:
                with listener.accept()[0] as connection:
                    requests.append(connection.recv(4096).decode("latin-1"))
                    with contextlib.suppress(ConnectionError):
                        connection.sendall(response.replace("{port}", str(port)).encode("latin-1"))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        threading.Thread(target=serve, daemon=True).start()
        yield port, requests
        listener.shutdown(socket.SHUT_RDWR)


def request_for(port, path="/", host="example.org:8080"):
    return get_fields(Target("127.0.0.1", port, host, path), Placement.fresh()) | _PATIENT


def download(bench, *responses, path="/", **fields):
    """The board's result, the requests, and the file's codes if it has stored one."""
    board = bench.client
    # For the pauses between attempts.
    bench.virtual.hurry(2 ** (len(responses) - 1) - 1)
    with serving(*responses) as (port, requests):
        reply = board.download(request_for(port, path) | {"ATTEMPTS": len(responses)} | fields)
    is_stored = reply.status in ("ok", "unverified")
    return reply, requests, board.read_file().codes if is_stored else None
