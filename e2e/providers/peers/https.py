"""Serves a WSGI application on loopback, with `server.crt` and `server.key` from the working folder."""

import ssl
from collections.abc import Callable, Iterable
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIServer, make_server


class Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


def serve(application: Callable[..., Iterable[bytes]], client_authority: str | None = None) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.crt", "server.key")
    if client_authority:
        context.load_verify_locations(client_authority)
        context.verify_mode = ssl.CERT_REQUIRED
    server = make_server("127.0.0.1", 0, application, Server)
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.base_environ["HTTPS"] = "on"
    print(f"serving at https://127.0.0.1:{server.server_port} now", flush=True)
    server.serve_forever()
