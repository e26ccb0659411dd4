"""The host program links against XRT, and runs against a stand-in for it that calls the C++ kernel."""

import dataclasses
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from headrace.backend_hls.toolchain import amd_headers, compiler
from tests.agree import needs_compiler
from tests.project.kernels import CASES, centred, mixed, numbers, streams, units

HERE, XRT = Path(__file__).parent, Path("/usr/include/xrt")
SANITIZED = ("-std=c++17", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-pthread")
WARNINGS = ("-Wall", "-Wextra", "-Werror", "-Wno-unknown-pragmas", "-Wno-unused")

needs_xrt = pytest.mark.skipif(
    not (XRT.is_dir() and Path("/usr/include/uuid").is_dir()), reason="needs Debian's libxrt-dev and uuid-dev"
)
pytestmark = needs_compiler


def cxx(directory, *words):
    subprocess.run([*compiler(), *SANITIZED, *map(str, words)], cwd=directory, check=True)


def run(directory, *command):
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=60)


def linked_card(directory, name):
    """C++ that does the linker's work, from nothing but the link file and the kernels' prototypes."""
    sources = [
        path for path in (directory / f"{name}.cpp", directory / f"{name}_movers.cpp") if path.exists()
    ]
    code, link = "".join(path.read_text() for path in sources), (directory / "link.cfg").read_text()
    banks = {port: int(bank) for port, bank in re.findall(r"^sp=(.*):HBM\[(\d+)\]", link, re.M)}
    joins = re.findall(r"^stream_connect=(.*):(.*)", link, re.M)
    channels = {port: number for number, ends in enumerate(joins) for port in ends}
    entries = []
    for kernel, instance in re.findall(r"^nk=(\w+):1:(\w+)", link, re.M):
        parameters = re.search(rf'extern "C" void {kernel}\((.*?)\)', code, re.S)[1]
        ports = [f"{instance}.{port}" for port in re.findall(r"(\w+)(?:,|$)", parameters)]
        arguments = ", ".join(f"{{{banks.get(port, -1)}, {channels.get(port, -1)}}}" for port in ports)
        entries.append(f'{{"{kernel}", kernel(::{kernel}, {{{arguments}}})}}')
    return (
        "".join(f'#include "{path.name}"\n' for path in sources)
        + "#define HAS_WORDS\n" * ("hr::Port<" in code)
        + '#include "stand_in.h"\nstd::map<std::string, card::Kernel> &card::kernels() {\n'
        + f"static std::map<std::string, Kernel> all = {{{', '.join(entries)}}}; return all; }}\n"
    )


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Gives the folder of a kernel's project, with `host` built against the stand-in."""
    root = tmp_path_factory.mktemp('a "folder\'s" name')
    cxx(root, "-c", HERE / "stand_in.cpp", "-isystem", XRT)

    def build(function, *arguments, **options):
        name = function.__name__
        directory = root / "_".join([name, *options])
        if not directory.exists():
            hr.kernel(function, **options).emit(directory, *(arguments or CASES[function]()))
            (directory / "card.cpp").write_text(linked_card(directory, name))
            cxx(directory, "-c", f"{name}_host.cpp", "-o", "host.o", "-isystem", XRT, *WARNINGS)
            flags = ["-o", "host", "-I", HERE, "-I", amd_headers()]
            flags += ["-fno-sanitize=shift-base"] * (function is numbers)  # as AMD's ap_int.h needs
            cxx(directory, "host.o", "card.cpp", "../stand_in.o", *flags)
        return directory

    return build


@needs_xrt
@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_the_host_passes_on_the_stand_in_and_links_against_xrt(built, function):
    directory = built(function)
    done = run(directory, "./host", "link.cfg")
    assert (done.returncode, done.stderr, done.stdout[:4]) == (0, "", "PASS")
    cxx(directory, "host.o", "-o", "real", "-lxrt_coreutil", "-luuid")


@needs_xrt
@pytest.mark.parametrize("size", [0, 1, 130])
def test_one_host_serves_every_size(built, size, tmp_path):
    x = np.arange(size, dtype=np.float32)
    hr.kernel(units).emit(tmp_path, x, np.float32([2]), -x, np.ones(size, np.int8))
    assert run(built(units), "./host", "link.cfg", tmp_path / "units_tb.dat").returncode == 0


@needs_xrt
def test_units_that_share_buffers_give_the_same_results(built):
    device = hr.Device.named("u55c")
    small = dataclasses.replace(
        device, memories=(dataclasses.replace(device.memories[0], banks=4, megabytes=1),)
    )
    x = np.arange(225_001, dtype=np.float32)
    directory = built(units, x, np.float32([2]), -x, np.ones(5, np.int8), device=small)
    assert "the part of units 0, 2" in (directory / "units_host.cpp").read_text()
    assert run(directory, "./host", "link.cfg").stdout[:4] == "PASS"


@needs_xrt
def test_the_host_notices_wrong_outputs_broken_asserts_and_a_missing_xclbin(built, tmp_path):
    directory = built(mixed)
    good, nine = (
        (directory / "mixed_tb.dat").read_bytes(),
        (8).to_bytes(8, "little") + (9).to_bytes(8, "little"),
    )
    (tmp_path / "scale").write_bytes(good.replace(np.float64(0.25).tobytes(), np.float64(0.5).tobytes(), 1))
    (tmp_path / "sizes").write_bytes(good.replace(nine * 3, nine * 2 + nine[:8] * 2, 1))
    for words, status, said in [
        (["link.cfg", tmp_path / "scale"], 1, "result_0[0] is"),
        (["link.cfg", tmp_path / "sizes"], 3, "assert len(parts[0]) == len(parts[1])"),
        (["absent.xclbin"], 2, "cannot read the xclbin"),
        ([], 2, "usage"),
    ]:
        done = run(directory, "./host", *words)
        assert done.returncode == status and said in done.stderr


@needs_xrt
def test_the_host_compares_halves_as_numbers(built, tmp_path):
    directory = built(numbers)
    good = (directory / "numbers_tb.dat").read_bytes()
    nan, e = np.float16(np.nan), np.exp(np.float16(3))
    for old, new, said in [
        (nan, -nan, ""),
        (e, np.nextafter(e, np.float16(0)), ""),
        (np.float16(-4.5), np.float16(-4), "halves[1] is -4.5, and should be -4\n"),
    ]:
        before, found, after = good.rpartition(old.tobytes())
        (tmp_path / "data").write_bytes(before + new.tobytes() + after)
        done = run(directory, "./host", "link.cfg", tmp_path / "data")
        assert found and (done.returncode, done.stderr) == (bool(said), said)


@pytest.mark.parametrize("function", [mixed, units, streams, centred], ids=lambda function: function.__name__)
def test_the_testbench_is_clean_under_the_sanitizers(function, tmp_path):
    name = hr.kernel(function).emit(tmp_path, *CASES[function]()).stem
    cxx(tmp_path, "-include", f"{name}.cpp", f"{name}_tb.cpp", "-o", "tb", "-I", amd_headers())
    done = run(tmp_path, "./tb")
    assert (done.returncode, done.stderr) == (0, "")
