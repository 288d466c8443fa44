"""The Rust source keeps the shape that ARCHITECTURE.md describes."""

import re
from graphlib import TopologicalSorter

import pytest
from support import HERE

CRATES = HERE.parent / "crates"


def sources(crate):
    """Each file's path within the crate and its code, without comments and unit tests."""
    for file in sorted((CRATES / crate / "src").rglob("*.rs")):
        if file.stem not in ("lib", "tests", "testing"):
            code = re.sub(r"//.*", "", file.read_text("utf-8")).split("#[cfg(test)]\nmod tests {")[
                0
            ]
            yield file.relative_to(CRATES / crate / "src").with_suffix("").parts, code


@pytest.mark.parametrize("crate", ["core", "data", "oddsfit"])
def test_folders_import_in_one_direction(crate):
    imports = {path[0]: set() for path, _ in sources(crate)}
    for path, code in sources(crate):
        imports[path[0]] |= set(re.findall(r"\bcrate::(\w+)::", code)) - {path[0]}
    assert any(imports.values())
    TopologicalSorter(imports).prepare()


@pytest.mark.parametrize("crate", ["core", "oddsfit"])
def test_a_types_methods_are_in_its_folder(crate):
    def found(pattern):
        return {
            (name, path[0])
            for path, code in sources(crate)
            for name in re.findall(pattern, code, re.M)
        }

    methods = found(r"^impl(?:<[^>]*>)? (\w+)(?:<[^>]*>)? \{")
    strays = methods - found(r"\b(?:struct|enum) (\w+)")
    assert {folder for _, folder in strays} <= {"api"}, strays


def test_the_architecture_names_only_files_that_exist():
    text = (CRATES.parent / "ARCHITECTURE.md").read_text("utf-8")
    paths = [path.as_posix() + "/" * path.is_dir() for path in CRATES.glob("*/src/**/*")]
    named = set(re.findall(r"`([a-z_/0-9]+(?:\.rs|/))`", text)) - {
        "tests/",
        "fuzz/",
        "python/",
        "r/",
    }
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in paths)] == []
