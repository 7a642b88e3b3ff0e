"""The scope that Box signs for, against botocore's for every service that it knows."""

import json
import subprocess

import pytest

from support import aws_scopes
from support.harness import CONDA, program

# botocore makes up hosts for these global services in regions that they do not have.
GLOBAL = {"billingconductor", "budgets", "chime", "cloudfront", "health", "organizations",
          "savingsplans", "shield", "sustainability", "waf"}
RETIRED = {"importexport"}


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.skipif(not (CONDA / "bin" / "python").exists(), reason="needs build/conda")
def test_botocore_agrees_on_every_service(network, tmp_path):
    services = json.loads(subprocess.run(
        [*network.enter, CONDA / "bin" / "python", "-I", aws_scopes.__file__],
        env={"PATH": "/usr/bin:/bin", "HOME": tmp_path, "AWS_EC2_METADATA_DISABLED": "true"},
        check=True, stdout=subprocess.PIPE).stdout)
    assert sum(map(bool, services.values())) >= 415
    cases = [case for name, cases in services.items() if name not in RETIRED for case in cases]
    lines = subprocess.run([program("aws_scope")], check=True, text=True, stdout=subprocess.PIPE,
                           input="".join(f"{host} {path}\n" for host, path, *_ in cases)).stdout
    found = [line.split() for line in lines.splitlines()]
    assert [(case, scope) for case, scope in zip(cases, found, strict=True)
            if scope[0] != case[2] or (scope[1] != case[3] and case[2] not in GLOBAL)] == []
