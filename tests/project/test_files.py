"""The link file, the Tcl and the Makefile; what does not fit; and the user's own files."""

import dataclasses
import os
import re
import subprocess
import sys

import numpy as np
import pytest

import headrace as hr
from headrace import f32, u8
from headrace.backend_hls.project.rendering import tcl_word
from tests.project.kernels import CASES, copy, mixed, pinned, placed, streams
from tests.project.tools import STUBS, install, needs_make, needs_tcl

ODD = "a b \"c\" 'd' $e [f] {g #h;`i` \\ é"
X = np.ones(4, np.float32)


def link(kernel, directory, *arguments):
    hr.kernel(kernel).emit(directory, *arguments)
    return [line for line in (directory / "link.cfg").read_text().splitlines() if line[:1].isalpha()]


def banks(kernel, directory, *arguments):
    return dict(re.findall(r"^sp=\w+\.(\w+):(.*)", "\n".join(link(kernel, directory, *arguments)), re.M))


def megabytes(count):
    return hr.like(count << 18, np.float32)


def tclsh(script, directory, **environment):
    script = f"{STUBS}\nif {{[catch {{{script}}} problem]}} {{puts stderr $problem; exit 1}}\n"
    environment = {**os.environ, **environment}
    done = subprocess.run(
        ["tclsh"], input=script.encode(), cwd=directory, env=environment, capture_output=True
    )
    return done.returncode, [line.split("|") for line in done.stdout.decode().splitlines()]


def test_the_link_file_has_a_bank_for_every_port_and_the_clock(tmp_path):
    lines = link(hr.kernel(mixed, clock_mhz=250), tmp_path)
    assert (lines[0], lines[-1]) == ("nk=mixed:1:mixed_1", "freqHz=250000000:mixed_1.ap_clk")
    found = banks(mixed, tmp_path)
    assert found.pop("x_1") == found["x"]
    assert list(found) == ["x", "parts_0", "parts_1", "y", "none", "work"] and len(set(found.values())) == 6


def test_large_arrays_get_ranges_of_banks(tmp_path):
    def fixed(small: f32[8], large: f32[3 << 26]):
        small[0] = large[0]

    assert 'bank="HBM[0:2]"' in hr.kernel(fixed).ir()
    assert banks(fixed, tmp_path) == {"small": "HBM[3]", "large": "HBM[0:2]"}
    assert banks(copy, tmp_path, megabytes(256), megabytes(257)) == {"x": "HBM[0]", "y": "HBM[1:2]"}
    assert banks(pinned, tmp_path, megabytes(1), megabytes(600)) == {"x": "HBM[1]", "y": "HBM[2:4]"}
    assert banks(copy, tmp_path, megabytes(6000), megabytes(6000)) == {"x": "HBM[0:23]", "y": "DDR[0]"}


def test_units_whose_parts_lie_far_apart_share_a_buffer_where_each_cannot_have_one(tmp_path):
    def add(x: f32[:], y: f32[:], z: f32[:], *, units=8):
        for i in hr.range(len(x), replicate=units, vectorize=8):
            z[i] = x[i] + y[i]

    def of_x(found):
        return [bank for port, bank in sorted(found.items()) if port[0] == "x"]

    assert len(set(banks(add, tmp_path, *[megabytes(200)] * 3).values())) == 24
    found = banks(add, tmp_path, *[megabytes(1000)] * 3)
    assert of_x(found) == of_x(found)[:2] * 4 and len(set(found.values())) == 6
    assert "for units 1, 3, 5, 7" in (tmp_path / "README.md").read_text()

    # Here arrays share ports too, and all that lies behind one port must lie in its banks.
    crowded = hr.kernel(add).configure(units=16)
    found = banks(crowded, tmp_path, *[megabytes(1000)] * 3)
    bundles = re.findall(r"m_axi port=(\w+) .*bundle=(\w+)", (tmp_path / "add.cpp").read_text())
    assert len(bundles) == 48 and len({(bundle, found[port]) for port, bundle in bundles}) == 32
    assert all(bank.startswith("HBM") for bank in found.values())


def test_data_that_has_no_room_is_refused(tmp_path):
    with pytest.raises(hr.CompileError, match=r"`x` takes 300 MiB, for which HBM\[1\] has no room"):
        hr.kernel(pinned).emit(tmp_path, megabytes(300), megabytes(300))
    with pytest.raises(hr.CompileError, match="the memory of u50 has no room"):
        hr.kernel(copy, device="u50").emit(tmp_path, megabytes(5000), megabytes(5000))


def many(arrays: hr.Ports[u8[:]], out: hr.Stream[u8]):
    for p in hr.range(len(arrays), unroll=True):
        out.put(arrays[p][0])


def test_more_than_32_hbm_ports_are_refused_and_movers_count(tmp_path):
    kernel = hr.kernel(many, device="u55c")
    with pytest.raises(hr.CompileError, match="33 HBM ports of 32"):
        kernel.emit(tmp_path, [hr.like(1, np.uint8)] * 32, [])
    assert not any(tmp_path.iterdir())
    assert len(set(banks(kernel, tmp_path, [hr.like(1, np.uint8)] * 31, []).values())) == 32


def test_a_design_too_large_for_the_device_or_a_die_is_refused_unless_forced(tmp_path):
    def with_dsps(count, dies):
        return hr.kernel(placed, device=dataclasses.replace(hr.Device.named("u280"), dsp=count)).configure(
            dies=dies
        )

    needed = hr.kernel(placed).report().resources.dsp
    with pytest.raises(hr.CompileError, match=f"needs {needed} DSP of {needed - 1}"):
        with_dsps(needed - 1, (0, 1, 2)).emit(tmp_path)
    with pytest.raises(hr.CompileError, match=r"DSP of \d+ on die 2"):
        with_dsps(needed, (0, 2, 2)).emit(tmp_path)
    with_dsps(needed, (0, 1, 2)).emit(tmp_path)
    assert with_dsps(1, (0, 2, 2)).emit(tmp_path, force=True).exists()


@needs_tcl
def test_dies_reach_the_link_file(tmp_path):
    assert link(placed, tmp_path)[-1].endswith("TCL.PRE=floorplan.tcl")
    functions = re.findall(r"static void (relay\w+)", (tmp_path / "placed.cpp").read_text())
    cells = " ".join(f"top/placed_1/inst/{name}{suffix}" for name in functions for suffix in ("_U0", "_7_U0"))
    finder = f"proc get_cells args {{lsearch -all -inline -regexp {{{cells}}} ^[lindex $args end]$}}"
    _, calls = tclsh(f"{finder}; source floorplan.tcl", tmp_path)
    assert {die: re.findall(r"relay_die\d", cells) for _, _, die, cells in calls} == {
        "SLR0": ["relay_die0"] * 2,
        "SLR2": ["relay_die2"] * 2,
    }
    assert "slr=placed_1:SLR1" in link(hr.kernel(placed).configure(dies=(1, 1)), tmp_path)
    assert not (tmp_path / "floorplan.tcl").exists()


@needs_tcl
def test_the_tcl_runs_the_chosen_steps_from_any_folder(tmp_path):
    def σ(x: f32[:], y: f32[:]):
        copy(x, y)

    hr.kernel(σ, device="u50", clock_mhz=250, bind={"fadd": "fabric"}).emit(tmp_path / ODD[:-2], X, X.copy())
    script = f"source {tcl_word(ODD[:-2] + '/run_hls.tcl')}"
    status, calls = tclsh(script, tmp_path)
    steps = ["csim_design", "csynth_design", "cosim_design", "export_design"]
    assert status == 0 and [call[0] for call in calls[-4:]] == steps
    assert calls[1][:2] == ["add_files", "σ.cpp"]
    for call in (
        "set_top|sigma",
        "add_files|-tb|sigma_tb.dat",
        "set_part|xcu50-fsvh2104-2-e",
        "create_clock|-period|4.000|-name|default",
        "config_op|fadd|-impl|fabric",
        "export_design|-format|xo|-output|sigma.xo",
    ):
        assert call.split("|") in calls
    _, calls = tclsh(script, tmp_path, HEADRACE_STEPS="cosim")
    assert [call[0] for call in calls if call[0] in steps] == steps[1:3]
    assert tclsh(script, tmp_path, HEADRACE_STEPS="[exit 0]") == (2, [])
    assert tclsh(f"set_top {tcl_word(ODD)}", tmp_path) == (0, [["set_top", ODD]])


@pytest.mark.parametrize("device", ["kv260", "zcu104", "pynq-z2", "xc7a100t-csg324-1"])
def test_embedded_boards_get_the_ip_flow(device, tmp_path):
    source = hr.kernel(copy, device=device).emit(tmp_path)
    assert "ap_ctrl_hs" in source.read_text() and not (tmp_path / "link.cfg").exists()
    assert "flow_target=vivado" in (tmp_path / "hls_config.cfg").read_text()
    assert "-format ip_catalog" in (tmp_path / "run_hls.tcl").read_text()


@needs_make
@pytest.mark.parametrize("launcher", ["vitis_run", "vitis_hls"])
def test_make_builds_each_thing_once_and_passes_text_as_text(launcher, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.defpath)
    hls = 'echo "hls|$HEADRACE_STEPS|$*"; [ $HEADRACE_STEPS != export ] || touch streams.xo'
    vpp = 'printf "%s|" v++ "$@"; echo; while [ "$1" != -o ]; do shift; done; touch "$2"'
    install(tmp_path / "bin", monkeypatch, **{launcher: hls}, vpp=vpp)
    kernel = hr.kernel(streams, device=dataclasses.replace(hr.Device.named("u280"), platform=ODD))
    project = kernel.emit(tmp_path / ODD, *CASES[streams]()).parent

    def make(*targets):
        done = subprocess.run(
            ["make", "-s", *targets], cwd=project, capture_output=True, text=True, check=True
        )
        return [line.split("|") for line in done.stdout.splitlines()]

    options = {"vitis_run": "--mode hls --tcl run_hls.tcl", "vitis_hls": "-f run_hls.tcl"}[launcher]
    assert make("csim", "synth", "cosim") == [["hls", step, options] for step in ("csim", "synth", "cosim")]
    packaging, *movers, linking = make("xclbin")
    assert packaging[1] == "export" and len(movers) == 3
    assert linking[linking.index("--platform") + 1] == ODD and {"-l", "link.cfg", "streams.xo"} < set(linking)
    kernel.emit(project, *CASES[streams]())
    assert make("xo", "xclbin") == []
    assert "-lxrt_coreutil" in make("-n", "host")[0][0]


@pytest.mark.parametrize("name", ["copy.cpp", "Makefile", "link.cfg", "copy_tb.dat"])
def test_an_edited_file_is_kept_unless_forced(name, tmp_path):
    kernel = hr.kernel(copy)
    kernel.emit(tmp_path, X, X.copy())
    original = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(original + b"\n")
    with pytest.raises(FileExistsError, match="edited"):
        kernel.configure(clock_mhz=200).emit(tmp_path, X, X.copy())
    assert (tmp_path / name).read_bytes() == original + b"\n"
    assert "300MHz" in (tmp_path / "hls_config.cfg").read_text()
    kernel.emit(tmp_path, X, X.copy(), force=True)
    assert (tmp_path / name).read_bytes() == original


def test_an_edited_file_is_never_deleted_and_a_link_is_never_followed(tmp_path):
    kernel, mine = hr.kernel(copy), tmp_path / "mine"
    kernel.emit(tmp_path, X, X.copy())
    (tmp_path / "copy_tb.cpp").write_text("mine")
    mine.write_text("mine")
    (tmp_path / "README.md").unlink()
    (tmp_path / "README.md").symlink_to(mine)
    kernel.emit(tmp_path, force=True)
    assert (tmp_path / "copy_tb.cpp").read_text() == mine.read_text() == "mine"
    assert not (tmp_path / "copy_tb.dat").exists()


def test_another_process_writes_the_same_bytes(tmp_path):
    code = "import sys, headrace as hr, tests.project.kernels as k; hr.kernel(k.units).emit(sys.argv[1])"
    root = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    for seed in "12":
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        subprocess.run([sys.executable, "-c", code, tmp_path / seed], cwd=root, env=environment, check=True)
    assert (tmp_path / "1/headrace.sha256").read_bytes() == (tmp_path / "2/headrace.sha256").read_bytes()
