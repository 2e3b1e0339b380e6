"""The verifier that was written from the specification, on what a server signs today."""

import sys

import pytest

from servers import ROOT, run

VERIFIER = ROOT / "tests/specification/ds_verifier.py"


@pytest.mark.parametrize("level", ["l1", "l3", "l5"])
def test_it_accepts_a_fresh_signature_for_its_file_alone(pki, level):
    name = f"specified-{level}"
    (pki.folder / name).write_text("hello")
    pki.picnic(f"key create {name} --algorithm picnic3-{level}-ds")
    pki.picnic(f"key public {name} --format raw --out {name}.key")
    pki.picnic(f"sign --key {name} {name} --out {name}.sig")
    command = [sys.executable, VERIFIER, f"{name}.key", name, f"{name}.sig"]
    run(*command, cwd=pki.folder)
    if level == "l1":
        (pki.folder / name).write_text("hullo")
        run(*command, cwd=pki.folder, status=1)
