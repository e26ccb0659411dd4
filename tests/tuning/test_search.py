import csv
import json
import os
from concurrent.futures import Future

import numpy as np
import pytest
from typer.testing import CliRunner

import headrace as hr
from benchmarks import tuning as textbook
from headrace import f32, i32
from headrace.cli.commands import app
from headrace.tuning import workers
from headrace.tuning.checking import _cut_sizes


class Here:
    """An executor in this process, which counts its jobs and is interrupted after some."""

    def __init__(self, interrupt_after=None):
        self.jobs, self._most = 0, interrupt_after

    def submit(self, function, job):
        if self.jobs == self._most:
            raise KeyboardInterrupt
        self.jobs += 1
        future = Future()
        future.set_result(function(job))
        return future


def tune(*args, **options):
    return hr.tune(*args, **{"executor": Here(), "workers": 1, "seconds": 600} | options)


dot = hr.kernel(textbook.dot, reassociate=True)
X = np.ones(100_003, np.float32)


def fork(x, near, far):
    for v in x:
        near.put(v)
        far.put(v)


def centre(near, far, y, offset):
    total = i32(offset)
    for _ in range(len(y)):
        total += near.get()
    for i in range(len(y)):
        y[i] = far.get() - total


@hr.kernel
def centred(x: i32[:], y: i32[:], *, depth=8, offset=0):
    near, far = hr.stream(i32), hr.stream(i32, depth=depth)
    with hr.dataflow():
        fork(x, near, far)
        centre(near, far, y, offset)


def pair(n=50):
    return np.arange(n, dtype=np.int32), np.zeros(n, np.int32)


@pytest.fixture(scope="module")
def tuned():
    return hr.tune(dot, X, X, seconds=600)


def test_a_plain_dot_gets_the_whole_memory(tuned):
    assert tuned.is_complete and tuned.checked_on == "the given inputs"
    assert len(X) / tuned.run.cycles > 100 and tuned.best(X, X) == len(X)
    assert "assert" not in tuned.schedule and tuned.best(X[:7], X[:7]) == 7
    assert "+    for i in hr.range(len(x), replicate=" in tuned.edits
    assert tuned.schedule in str(tuned) and "times as fast as the original" in str(tuned)


def test_each_rows_schedule_gives_its_figures(tuned):
    for point in tuned.table.pareto[:3]:
        run = dot.configure(schedule=point.schedule).estimate(X, X)
        assert (run.cycles, run.report.resources.dsp, run.energy.joules) == (
            point.cycles,
            point.dsp,
            point.joules,
        )


def test_the_front_is_what_nothing_beats(tuned):
    timed = [(p.seconds, p.area, p.joules) for p in tuned.table if p.status == "ok"]
    unbeaten = {a for a in timed if not any(b != a and all(np.less_equal(b, a)) for b in timed)}
    assert {(p.seconds, p.area, p.joules) for p in tuned.table.pareto} == unbeaten and len(unbeaten) > 2


def test_the_table_saves_with_its_format(tuned, tmp_path):
    saved = json.loads(tuned.table.save(tmp_path / "points.JSON").read_text())
    assert saved == {"format": 1, "points": tuned.table.as_dicts()}
    with tuned.table.save(tmp_path / "points.csv").open(newline="") as file:
        rows = [(row["format"], row["schedule"], row["status"]) for row in csv.DictReader(file)]
    assert rows == [("1", point.schedule, point.status) for point in tuned.table]
    assert "Pareto" in tuned.html(tmp_path / "search.html").read_text()


def test_a_float_sum_keeps_its_order_unless_the_kernel_allows_another():
    x, plain = np.random.default_rng(0).random(5000, np.float32), hr.kernel(textbook.dot)
    tuning = tune(plain, x, x)
    assert tuning.best(x, x) == plain.python(x, x)
    assert any(point.status == "compile error" and "vectorize" in point.note for point in tuning.table)


@pytest.mark.parametrize("budget", [{"dsp": 100}, {"lut": 0.01}, {"ports": 4}])
def test_the_winner_keeps_to_a_budget(budget):
    (best,) = (point for point in tune(dot, X, X, budget=budget).table if point.best)
    ((name, limit),) = budget.items()
    assert getattr(best, name) <= (limit if name != "lut" else limit * dot.device.lut)
    assert best.cycles < len(X) / 4


def test_the_least_resources_that_meet_a_deadline(tuned):
    tuning = tune(dot, X, X, objective="resources", budget={"cycles": 30_000})
    assert 15_000 < tuning.run.cycles <= 30_000
    assert tuning.run.report.resources.lut < tuned.run.report.resources.lut / 10


def test_the_least_energy():
    tuning = tune(dot, X, X, objective="energy", budget={"ports": 4})
    assert tuning.run.energy.joules <= 1.01 * min(point.joules for point in tuning.table if point.joules)
    assert tuning.run.energy.joules < dot.estimate(X, X).energy.joules / 4


def test_a_stencil_gets_a_chain_and_only_the_bounds_that_it_needs():
    u, kernel = hr.like((300, 200), f32), hr.kernel(textbook.poisson, device="pynq-z2")
    tuning = tune(kernel, u, u, 5000)
    assert "chain=" in tuning.schedule and "u.shape[1] <= 208" in tuning.schedule
    assert "steps" not in tuning.schedule and tuning.run.report.fits
    assert tuning.checked_on.startswith("random inputs, ") and "5,000 cut to" in tuning.checked_on


def test_failures_are_rows_and_the_arguments_are_left_alone():
    x, y = pair()
    tuning = tune(centred, x, y, space={"depth": [0, 4, 64, 1 << 29]}, annotate=False)
    assert [point.status for point in tuning.table] == ["compile error", "deadlock", "ok", "too large"]
    assert (
        tuning.best.constants["depth"] == 64
        and "+def centred(x: i32[:], y: i32[:], *, depth=64" in tuning.edits
    )
    assert not y.any()


def test_a_setting_that_changes_the_values_cannot_win():
    tuning = tune(centred.configure(depth=64), *pair(), space={"offset": [1, 0]}, annotate=False)
    assert [point.status for point in tuning.table] == ["wrong values", "ok"]
    assert "y[0]" in tuning.table[0].note and tuning.best.constants["offset"] == 0


def test_a_search_that_finds_nothing_keeps_its_table():
    tuning = tune(centred, *pair(), annotate=False)
    assert len(tuning.table) == 1 and "no design works" in str(tuning)
    with pytest.raises(ValueError, match="deadlock"):
        _ = tuning.best
    with pytest.raises(ValueError, match="no design keeps to the budget"):
        _ = tune(dot, X, X, budget={"cycles": 5}, annotate=False).best


def test_inputs_on_which_the_kernel_fails_are_an_error():
    ptr, col = np.array([0, 2], np.int32), np.array([0, 9], np.int32)
    with pytest.raises(hr.SimulationError, match="index 9"):
        tune(hr.kernel(textbook.spmv), ptr, col, X[:2], X[:2], X[:1].copy(), annotate=False)


def test_an_interrupted_search_resumes_and_the_seed_repeats_it():
    x = X[:50_001]
    with pytest.raises(KeyboardInterrupt):
        tune(dot, x, x, executor=Here(interrupt_after=4), budget={"ports": 4})
    again, afresh = Here(), Here()
    resumed, whole = (tune(dot, x, x, executor=each, budget={"ports": 4}) for each in (again, afresh))
    assert (resumed.resumed, whole.resumed, again.jobs) == (4, 0, afresh.jobs - 4)
    assert list(resumed.table) == list(whole.table)


def test_a_journal_is_reused_only_for_the_same_steering_data(tmp_path):
    path, kernel = tmp_path / "search.jsonl", hr.kernel(textbook.spmv)
    entries = (
        np.zeros(400, np.int32),
        np.ones(400, np.float32),
        np.ones(4, np.float32),
        np.ones(4, np.float32),
    )

    def resumed(*starts):
        return tune(kernel, np.array(starts, np.int32), *entries, annotate=False, journal=path).resumed

    assert (resumed(0, 100, 200, 300, 400), resumed(0, 1, 2, 3, 400)) == (0, 0)
    path.write_bytes(
        b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n") + b'\n{"design": "cut sh'
    )
    assert (resumed(0, 100, 200, 300, 400), resumed(0, 0, 0, 0, 9), resumed(0, 0, 0, 0, 9)) == (1, 0, 1)


@pytest.mark.parametrize("text", ["my notes", '{"kind": "headrace search", "format": 2}'])
def test_another_file_is_not_taken_for_a_journal(text, tmp_path):
    (tmp_path / "file").write_text(text)
    with pytest.raises(ValueError, match=r"no journal|has format 2"):
        tune(dot, X, X, journal=tmp_path / "file")
    assert (tmp_path / "file").read_text() == text


def test_the_time_budget_ends_a_search():
    tuning = hr.tune(dot, X, X, seconds=1e-3)
    assert not tuning.is_complete and "more `seconds`" in str(tuning)


def test_a_worker_that_dies_is_a_row(monkeypatch):
    submit, jobs = workers.Workers._locally, []

    def second_dies(self, sent):
        jobs.append(sent)
        return self._pool.submit(os._exit, 1) if len(jobs) == 2 else submit(self, sent)

    monkeypatch.setattr(workers.Workers, "_locally", second_dies)
    tuning = hr.tune(centred, *pair(), space={"depth": [64, 65, 66]}, annotate=False, workers=1, seconds=600)
    assert [point.status for point in tuning.table] == ["ok", "crashed", "ok"]


def test_sizes_are_cut_together():
    assert _cut_sizes([np.zeros(1001), hr.like((1000, 8), f32), 600], 2) == {1001: 501, 1000: 500, 600: 301}


@pytest.mark.parametrize(
    ("options", "kind", "cause"),
    [
        ({"space": {"pes": [1]}}, ValueError, "no compile-time parameter or option 'pes'"),
        ({"space": {"clock_mhz": 250}}, TypeError, "must be a list"),
        ({"space": {"clock_mhz": []}}, ValueError, "from 1 to"),
        ({"space": {"device": ["u281"]}}, ValueError, "unknown device"),
        ({"objective": "speed"}, ValueError, "objective must be"),
        ({"budget": {"bram": 3}}, ValueError, "no 'bram'"),
        ({"budget": {"dsp": 2.5}}, ValueError, "whole count, or a share"),
        ({"budget": 60}, TypeError, "must be a dict"),
        ({"seconds": 0}, ValueError, "seconds must be"),
        ({"executor": "dask"}, TypeError, "executor must be"),
        ({"z": X}, TypeError, "unexpected keyword"),
    ],
)
def test_a_wrong_option_names_its_fault(options, kind, cause):
    with pytest.raises(kind, match=cause):
        hr.tune(dot, X, X, **options)


def test_the_command_saves_a_schedule_that_other_commands_take(tmp_path, monkeypatch):
    def headrace(line):
        return CliRunner().invoke(app, line.split())

    monkeypatch.chdir(tmp_path)
    source = "from headrace import f32\ndef fill(x: f32[:]):\n    for i in range(len(x)):\n        x[i] = 1\n"
    (tmp_path / "k.py").write_text(source)
    assert "nowhere" in headrace("tune k.py:fill zeros:9999 --out nowhere/s").output
    options = (
        "--device u50 --budget ports=1 --space clock_mhz=100,200 --seconds 600 -o s --table t.csv --json"
    )
    found = json.loads(headrace(f"tune k.py:fill zeros:9999 {options}").stdout)
    run = json.loads(headrace("simulate k.py:fill zeros:9999 --schedule s --json").stdout)
    assert [run["cycles"]] == [point["cycles"] for point in found["points"] if point["best"]]
    assert run["report"]["device"] == "u50"
    assert run["cycles"] < 2000 and run["report"]["clock_mhz"] == 200 and (tmp_path / "t.csv").exists()
