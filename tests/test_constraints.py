from importlib import metadata
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

LINES = (Path(__file__).parents[1] / "constraints.txt").read_text(encoding="utf-8").splitlines()
PINS = {canonicalize_name(n): v for n, v in (x.split("==") for x in LINES if "==" in x)}


@pytest.mark.parametrize("python", ["3.11.0", "3.12.0", "3.13.0"])
def test_every_pinned_package_admits_each_supported_python(python):
    needs = {
        package.name: SpecifierSet(package.metadata.get("Requires-Python", ""))
        for package in metadata.distributions()
        if PINS.get(canonicalize_name(package.name)) == package.version
    }
    assert needs
    assert not {name: wanted for name, wanted in needs.items() if python not in wanted}
