"""The Python and Go clients still have everything that a release offered."""

import dataclasses
import inspect
import re

import picnic_client

from servers import ROOT, run, tool


def assert_still_offered(name, offered):
    """Also writes `offered` to `target/tmp/released`, for a release to copy."""
    draft = ROOT / f"target/tmp/released/{name}.txt"
    draft.parent.mkdir(parents=True, exist_ok=True)
    draft.write_text("".join(f"{line}\n" for line in sorted(offered)))
    released = set((ROOT / f"tests/released/{name}.txt").read_text().splitlines())
    assert released
    assert sorted(released - offered) == []


def describe_function(name, function):
    yield f"{name}(){' async' if inspect.iscoroutinefunction(function) else ''}"
    parameters = inspect.signature(function).parameters.values()
    for position, parameter in enumerate(parameters):
        where = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else position
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        yield f"{name}({where}: {parameter.name}{default})"


def describe_class(name, kind):
    yield from (f"{name} is {base.__name__}" for base in kind.__mro__ if base.__name__[0] != "_")
    if dataclasses.is_dataclass(kind):
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(kind))
    for member_name, member in inspect.getmembers(kind):
        if member_name.startswith("_") and member_name != "__init__":
            continue
        if inspect.isfunction(member) or inspect.ismethod(member):
            yield from describe_function(f"{name}.{member_name}", member)
        elif isinstance(member, property):
            yield f"{name}.{member_name}"


def test_python():
    offered = set()
    for name in picnic_client.__all__:
        offered.update(describe_class(name, getattr(picnic_client, name)))
    assert_still_offered("python", offered)


def test_go():
    offered = set()
    block = ""
    for line in run(tool("go"), "doc", "-all", ".", cwd=ROOT / "clients/go").splitlines():
        declaration = " ".join(line.split("//")[0].split())
        if re.match(r"(func|type|var|const) ", line):
            block = declaration if declaration.endswith(("{", "(")) else ""
            offered.add(declaration)
        elif line in ("}", ")"):
            block = ""
        elif block and declaration:
            offered.add(f"{block} {declaration}")
    assert_still_offered("go", offered)
