"""Builds the Python module's library for pip, from the sources that util/tpacf/local.mk uses."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from setuptools import Extension, setup

PACKAGES = ["fmt >= 9", "hwloc >= 2.1", "libhwy >= 1.0.3"]
FOLDERS = ["estimate", "library", "pairs", "python"]
# With setuptools any CXXFLAGS replace Python's own, which are what would ask for optimisation.
OPTIMISATION = ["-O2", *shlex.split(os.environ.get("CXXFLAGS", ""))]


def flags(kind: str) -> list[str]:
    try:
        return subprocess.check_output(["pkg-config", kind, *PACKAGES], text=True).split()
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(f"tpacf needs pkg-config, {', '.join(PACKAGES)} "
                         "(Debian: pkgconf libfmt-dev libhwloc-dev libhwy-dev)") from error


def sources() -> list[str]:
    """As in the main build, most of a folder is one unit, which takes a fraction of the time."""
    units = []
    for folder in FOLDERS:
        files = [file for file in sorted(Path("util/tpacf", folder).glob("*.cpp"))
                 if file.name != "all.cpp" and not file.name.startswith("opencl_")]
        # Highway includes these again for each instruction set.
        alone = [file for file in files if b"hwy/foreach_target.h" in file.read_bytes()]
        unit = Path("build/pip", f"{folder}.cpp")
        unit.parent.mkdir(parents=True, exist_ok=True)
        unit.write_text("".join(f'#include "{file}"\n' for file in files if file not in alone))
        units += [unit, *alone]
    return [str(unit) for unit in units]


setup(
    version=re.findall(r"AC_INIT\(\[\w+\], \[(.*?)\]", Path("configure.ac").read_text())[0],
    ext_modules=[Extension(
        "tpacf._library", sources(), include_dirs=[".", "include"], language="c++",
        # A fused multiply and add would move pairs that lie an ulp from an edge.
        extra_compile_args=[*OPTIMISATION, "-std=c++20", "-g0", "-pthread", "-fvisibility=hidden",
                            "-ffp-contract=off", "-fno-math-errno", *flags("--cflags")],
        define_macros=[("MADV_POPULATE_WRITE", "23")],  # Older headers of Linux lack it.
        extra_link_args=["-pthread", *flags("--libs")],
        # The library uses nothing of Python's, so one wheel serves every version.
        py_limited_api=True,
    )],
    options={"build": {"build_base": "build/pip"}, "bdist_wheel": {"py_limited_api": "cp39"}},
)
