"""`python -m qyard.gateway.web CONF_FILE ADDRESS PORT CERTIFICATE KEY`"""

import logging
import socket
import ssl
import sys

import uvloop
from aiohttp import web

from qyard.daemon import process
from qyard.gateway import lifetime
from qyard.gateway.web import LOCK, LOGS
from qyard.gateway.web.app import application
from qyard.gateway.web.calls import Gateway
from qyard.home import Home

_LINE_BYTES = 64 << 10
_IDLE_SECONDS = 75


def main(conf_file: str, address: str, port: str, certificate: str, key: str) -> int:
    home = Home(conf_file)
    try:
        logbook = lifetime.begin(home, "Web", LOCK, LOGS)
        tls = _tls(certificate, key) if certificate else None
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        listener = socket.create_server((address, int(port)), family=family, backlog=socket.SOMAXCONN)
    except (process.StartError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    logging.getLogger().addHandler(logbook)
    uvloop.run(_serve(Gateway(home, logbook), listener, tls))
    return 0


def _tls(certificate: str, key: str) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key or None)
    except OSError as error:
        raise process.StartError(f"cannot use the certificate {certificate} and its key: {error.strerror}") from None
    return context


async def _serve(gateway: Gateway, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
    stopped = lifetime.handle_signals(gateway.logbook)
    runner = web.AppRunner(
        application(gateway),
        access_log=None,
        handler_cancellation=True,
        shutdown_timeout=0.2,
        keepalive_timeout=_IDLE_SECONDS,
        max_line_size=_LINE_BYTES,
    )
    await runner.setup()
    await web.SockSite(runner, listener, ssl_context=tls, backlog=socket.SOMAXCONN).start()
    host, port = listener.getsockname()[:2]
    news = f"The page and the API are at {'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}/"
    gateway.log(news)
    print(f"{news}\nSign in with a token from `qyard token`.")
    process.announce_ready()
    await stopped.wait()
    await runner.cleanup()
    gateway.log("Stopped")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
