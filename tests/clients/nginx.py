"""nginx with two workers on loopback, and curl."""

import os
import signal
import socket
import subprocess
import time
from pathlib import Path

from openssl import program
from servers import PATIENCE, reserve_address, run

CONFIGURATION = """
daemon off;
worker_processes 2;
pid nginx.pid;
error_log error.log info;
{main}
events {{}}
http {{
    access_log off;
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    uwsgi_temp_path temp;
    scgi_temp_path temp;
    server {{
        listen {address} ssl;
        {settings}
        location / {{ return 200 "worker=$pid client=$ssl_client_s_dn"; }}
    }}
}}
"""


def eventually(attempt):
    deadline = time.monotonic() + PATIENCE
    while not attempt():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def accepts(address):
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


class Nginx:
    """`settings` are lines of its one server, and `main` those outside any block. Under root, the
    workers become `user`, who by default cannot read a client profile."""

    def __init__(self, folder, env, settings, main="", user="nobody nogroup"):
        self.folder, self.env, self.address = folder, env, reserve_address()
        self.main = main + (f"user {user};" if os.geteuid() == 0 else "")
        self.url, self.log = f"https://{self.address}/", folder / "error.log"
        self.command = [program("newer-nginx"), "-p", folder, "-c", "nginx.conf", "-e", self.log]
        self.configure(settings)

    def configure(self, settings):
        text = CONFIGURATION.format(address=self.address, settings=settings, main=self.main)
        (self.folder / "nginx.conf").write_text(text)

    def __enter__(self):
        self.process = subprocess.Popen(self.command, env=self.env)
        eventually(lambda: self.process.poll() is not None or len(self.workers()) == 2)
        assert self.process.poll() is None, self.log.read_text()
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(PATIENCE)
        assert "exited on signal" not in self.log.read_text()

    def workers(self):
        def parent(status):
            try:
                return int(status.read_text().rpartition(")")[2].split()[1])
            except OSError:
                return None

        found = Path("/proc").glob("[0-9]*/stat")
        return {int(stat.parent.name) for stat in found if parent(stat) == self.process.pid}

    def reload(self):
        """Returns once only new workers are left."""
        old = self.workers()
        self.process.send_signal(signal.SIGHUP)
        eventually(lambda: len(now := self.workers()) == 2 and not now & old)

    def ask_each_worker(self, fetch):
        """Calls `fetch` while the other worker is stopped, and checks who answered."""
        for worker in (workers := self.workers()):
            [other] = workers - {worker}
            os.kill(other, signal.SIGSTOP)
            try:
                assert f"worker={worker} " in fetch()
            finally:
                os.kill(other, signal.SIGCONT)


def curl(url, flags, env, folder, status=0):
    command = [program("newer-curl"), "-q", "--silent", "--show-error", "--noproxy", "*"]
    return run(*command, *flags.split(), url, env=env, cwd=folder, status=status)
