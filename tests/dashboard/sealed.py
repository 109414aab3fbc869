"""`python sealed.py MODULE ARGUMENTS` runs a module, and reports and stops each attempt to reach beyond loopback."""

import runpy
import sys

REPORT = "Tried to reach"


def _seal(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = arguments[0]
    elif event == "http.client.connect":  # even to a proxy on loopback
        host = f"{arguments[1]} by HTTP"
    else:
        return
    if host not in ("127.0.0.1", "127.0.0.2", "localhost"):
        print(REPORT, host, flush=True)
        raise OSError("This process is sealed.")


if __name__ == "__main__":
    sys.addaudithook(_seal)
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
