"""A reverse proxy on loopback, which stands in for JupyterHub's and Colab's."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from http.client import parse_headers


class _Handler(socketserver.StreamRequestHandler):
    """One request or one WebSocket to a connection, so that all after the head can be passed on as it comes."""

    rbufsize = 0

    def handle(self):
        proxy = self.server
        if not (line := self.rfile.readline().decode()):
            return
        method, target, version = line.split()
        headers = {name.lower(): value for name, value in parse_headers(self.rfile).items()}
        if not target.startswith(proxy.prefix):
            status = "200 OK" if target == "/" else "404 Not Found"
            self.wfile.write(f"HTTP/1.0 {status}\r\nContent-Type: text/html\r\n\r\n{proxy.home}".encode())
            return
        if proxy.strips:
            target = target.removeprefix(proxy.prefix) or "/"
        headers |= {"connection": "upgrade" if "upgrade" in headers else "close"} | proxy.headers
        head = [f"{method} {target} {version}", *(f"{name}: {value}" for name, value in headers.items() if value)]
        with suppress(OSError), socket.create_connection(proxy.upstream) as upstream:
            upstream.sendall("\r\n".join([*head, "", ""]).encode())
            threading.Thread(target=_pass_on, args=(self.connection, upstream), daemon=True).start()
            _pass_on(upstream, self.connection)


def _pass_on(source, sink):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


class Proxy(socketserver.ThreadingTCPServer):
    """Set what it does once the dashboard is up. An empty header is dropped, and `home` is its own page at /."""

    daemon_threads, request_queue_size = True, 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self.prefix, self.strips, self.headers, self.home = None, "", False, {}, ""
        self.port = self.server_address[1]
        self.origin = f"http://hub.localhost:{self.port}"  # browsers take any such name for loopback


@contextmanager
def reverse_proxy():
    with Proxy() as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
