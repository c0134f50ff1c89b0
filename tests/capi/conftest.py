"""Installs the C library from the build that SAPWOOD_TEST_BUILD names, to reuse its objects."""

import os
import shlex
import subprocess

import pytest

from capi_support import Api


class Package:
    def __init__(self, prefix):
        self.prefix = prefix
        (self.libraries,) = (path.parents[1] for path in prefix.rglob("sapwood.pc"))

    def run(self, *command, stdin=None, status=0):
        """Returns what it prints, or if it is meant to fail, what it complains of."""
        paths = {"PKG_CONFIG_PATH": self.libraries / "pkgconfig", "LD_LIBRARY_PATH": self.libraries}
        return run(*command, stdin=stdin, status=status, **paths)

    def compile(self, source, program, static=False):
        """As strict C99, through pkg-config."""
        flags = self.run("pkg-config", "--cflags", "--libs", *["--static"] * static, "sapwood")
        strict = "-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror", *["-static"] * static
        self.run(os.environ.get("CC", "cc"), *strict, source, "-o", program, *shlex.split(flags))
        return program

    def build(self, source, folder):
        """Through find_package."""
        strict = [f"-DCMAKE_{x}_FLAGS=-Wall -Wextra -Wpedantic -Werror" for x in ("C", "CXX")]
        run("cmake", "-S", source, "-B", folder, f"-DCMAKE_PREFIX_PATH={self.prefix}", *strict)
        run("cmake", "--build", folder)
        return folder


def run(*command, stdin=None, status=0, **variables):
    done = subprocess.run(
        command,
        input=stdin,
        env=os.environ | variables,
        capture_output=True,
        encoding="utf-8",
        timeout=1200,
        check=False,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    if not (build := os.environ.get("SAPWOOD_TEST_BUILD")):
        pytest.skip("SAPWOOD_TEST_BUILD does not name a CMake build folder")
    first = tmp_path_factory.mktemp("package") / "first"
    run("cmake", "--build", build, "--target", "sapwood_libraries")
    run("cmake", "--install", build, "--component", "library", "--prefix", first)
    return Package(first.rename(first.with_name("moved")))  # no path may be built in


@pytest.fixture
def api(package):
    yield (api := Api(package.libraries / "libsapwood.so"))
    api.close()
