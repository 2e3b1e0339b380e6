"""OpenSSL's programs with our provider, and the certificates that they need."""

import functools
import shlex
import tempfile

from servers import BINARIES, run, tool

PROVIDER = BINARIES / "libpicnic_openssl.so"
ZKB_SETS = [f"picnic-l{level}-{kind}" for level in (1, 3, 5) for kind in ("fs", "ur", "full")]
SETS = [f"picnic3-l{level}-ds" for level in (1, 3, 5)] + ZKB_SETS
CONFIGURATION = """
openssl_conf = init
[init]
providers = providers
[providers]
picnic = picnic
default = builtin
[builtin]
activate = 1
[picnic]
module = {module}
activate = 1
{settings}
"""

program = functools.cache(tool)


def with_provider(folder, module=PROVIDER, **settings):
    """An environment that loads it, ahead of OpenSSL's own. With no settings, it only verifies."""
    lines = "\n".join(f"{name} = {value}" for name, value in settings.items())
    with tempfile.NamedTemporaryFile("w", suffix=".cnf", dir=folder, delete=False) as file:
        file.write(CONFIGURATION.format(module=module, settings=lines))
    return {"OPENSSL_CONF": file.name}


class Openssl:
    """The command, in a server's folder."""

    def __init__(self, server, version="3.5", env=None):
        self.folder, self.program = server.folder, program(f"openssl-{version}")
        self.env = env or {"OPENSSL_CONF": "/dev/null"}

    @classmethod
    def verifying(cls, server, version="3.5"):
        return cls(server, version, with_provider(server.folder))

    @classmethod
    def signing(cls, server, version="3.5", **settings):
        return cls(
            server, version, with_provider(server.folder, profile=server.profile, **settings)
        )

    def command(self, line):
        return [self.program, *shlex.split(line)]

    def __call__(self, line, status=0, **options):
        return run(*self.command(line), status=status, env=self.env, cwd=self.folder, **options)


def certify(server, name, algorithm=None, ca="root", profile="code-signing"):
    """Writes `NAME.pem` for the key's primary version. With an algorithm, creates the key first."""
    if algorithm:
        server.picnic(f"key create {name} --algorithm {algorithm}")
    names = "--san 127.0.0.1" if profile == "server" else ""
    server.picnic(f"key csr {name} --subject CN={name} {names} --out {name}.csr")
    issue = f"ca issue {ca} --csr {name}.csr --profile-name {profile}"
    server.picnic(f"{issue} --chain --out {name}.pem")
