"""A pseudo-terminal on a TCP port, as ser2net offers a board's port to other machines."""

import contextlib
import os
import select
import socket
import threading
from types import SimpleNamespace

import serial
from serial.rfc2217 import PortManager


class _Line:
    """The board's port. It has no DTR, so opening it afresh stands for the pulse."""

    cts = dsr = ri = cd = rts = break_condition = xonxoff = rtscts = False
    bytesize, parity, stopbits = 8, "N", 1

    def __init__(self, port, baud):
        self.serial = serial.Serial(port, baud)

    def reset(self):
        self.serial.close()
        self.serial.open()

    def reset_input_buffer(self):
        self.serial.reset_input_buffer()

    def reset_output_buffer(self):
        pass

    dtr = property(None, lambda self, is_up: is_up and self.reset())
    baudrate = property(
        lambda self: self.serial.baudrate, lambda self, baud: setattr(self.serial, "baudrate", baud)
    )


@contextlib.contextmanager
def relayed(port, scheme="socket", resets=True, baud=115200):
    """The port's URL. With `resets`, each connection to a socket:// port resets the board."""

    def relay(client):
        manager = None
        if scheme == "rfc2217":
            manager = PortManager(line, SimpleNamespace(write=client.sendall))
        elif resets:
            line.reset()
        line.reset_input_buffer()
        while True:
            if client in select.select([client, line.serial], [], [])[0]:
                if not (data := client.recv(4096)):
                    return
                line.serial.write(b"".join(manager.filter(data)) if manager else data)
            else:
                data = os.read(line.serial.fileno(), 4096)
                client.sendall(b"".join(manager.escape(data)) if manager else data)

    def serve():
        with contextlib.suppress(OSError), line.serial:
            while True:
                with listener.accept()[0] as client, contextlib.suppress(ConnectionError):
                    relay(client)

    line = _Line(port, baud)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"{scheme}://127.0.0.1:{listener.getsockname()[1]}"
        listener.shutdown(socket.SHUT_RDWR)
