import html
import os
import re
import runpy
from types import SimpleNamespace

import numpy as np
import pytest
from typer.testing import CliRunner

import headrace as hr
from headrace.api.page import folding, write_page
from headrace.api.page.layout import lay_out
from headrace.backend_sim.simulator import Simulator
from headrace.cli.commands import app
from headrace.kernels.hosting import Joined, Relaunched
from tests.browser import CHROMIUM, Browser
from tests.page import designs
from tests.page.designs import chain, dot, likes, ones

AWKWARD = """</script></style><img src=x onerror=alert(1)> "naïve" 'é' &amp; {{ 7 * 7 }} <!--"""
SOURCE = f'''
import headrace as hr

@hr.kernel
def größe(entrée: hr.f32[:]) -> hr.f32:
    """{AWKWARD}"""
    süß = hr.f32(0)
    for i in range(len(entrée)):  # {AWKWARD}
        süß += entrée[i]
    return süß
'''


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not on the PATH")
    with Browser() as browser:
        yield browser


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a run's page, which must load cleanly and alone, and gives its text."""

    def visit(run, points=(), **settings):
        path = write_page(tmp_path / "run.html", run, points)
        browser.open(path, **settings)
        assert browser.problems == [] and browser.requests == [path.as_uri()]
        assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return browser.evaluate("document.body.innerText")

    return visit


def texts(browser, selector):
    return browser.evaluate(f"[...document.querySelectorAll({selector!r})].map(each => each.textContent)")


def awkward_run(folder):
    file = folder / """<b>"l'été" &lt;.py"""
    file.write_text(SOURCE, encoding="utf-8")
    return runpy.run_path(str(file))["größe"].simulate(np.ones(50, np.float32)), file


def point(schedule, seconds=None, area=None, status="ok", **flags):
    figures = {
        "cycles": seconds and int(seconds * 3e8),
        "seconds": seconds,
        "joules": seconds and 20 * seconds,
    }
    flags = {"pareto": False, "best": False, "note": ""} | flags
    return SimpleNamespace(schedule=schedule, status=status, area=area, **figures, **flags)


@pytest.mark.parametrize("width", [1240, 400])
def test_a_dataflow_run_has_every_section(browser, visit, width):
    run = chain.simulate(*ones(4000))
    text = visit(run, width=width)
    sections = ["Task graph", "Timeline", "Source", "FIFOs", "Bandwidth", "Resources", "Roofline"]
    assert texts(browser, "h2") == sections
    assert f"{run.cycles:,}" in text and run.bottleneck.replace("`", "") in text
    assert texts(browser, ".node.limiting .name") == ["tire"] and texts(browser, ".track .name")[0] == "tire"
    assert sorted(texts(browser, ".node.blocked .name")) == ["forward", "load"]
    assert len(texts(browser, ".edge")) == 4 and len(texts(browser, ".band")) == 3
    assert "HBM[0]" in text and "/ 13.2 GB/s" in text


def test_a_loop_shows_its_ii_its_cause_and_the_remarks(browser, visit):
    text = visit(dot.estimate(*likes(10**9, np.float32)))
    assert "so it is one task" in text and "FIFOs" not in text and len(texts(browser, ".band")) == 1
    assert "for i in range(len(x)):" in texts(browser, ".marked")[0]
    cause, remark = texts(browser, ".marked + .notes p")
    assert "II=7" in cause and "acc is a recurrence" in cause and "Not applied" in remark


def test_an_untimed_run_has_what_needs_no_time(browser, visit):
    assert "This is an untimed run" in visit(chain.simulate(*ones(10), timing=False))
    assert texts(browser, "h2") == ["Task graph", "Source", "Resources"]
    assert len(texts(browser, ".node.untimed")) == 3


def test_a_joined_run_lists_its_launches(browser, visit):
    runs = [chain.simulate(*ones(4000)), *[dot.simulate(*ones(10, np.float32))] * 2]
    joined = Joined(runs)
    text = visit(joined)
    assert texts(browser, "dd")[0] == f"{joined.cycles:,}" and runs[0].bottleneck.split(",")[1] in text
    assert texts(browser, "#launches td.name") == ["chain", "dot"]
    assert len(texts(browser, ".band")) == 3


def test_a_thousand_tasks_fold(browser, visit, tmp_path):
    visit(chain.configure(stages=1000).estimate(*likes(2000)))
    boxes = ["load", "forward \N{MULTIPLICATION SIGN}1,000", "tire", "x", "y"]
    assert texts(browser, ".node .name") == boxes
    assert browser.evaluate("document.querySelectorAll('*').length") < 1500
    assert (tmp_path / "run.html").stat().st_size < 150_000


def test_users_text_stays_text(browser, visit, tmp_path):
    run, file = awkward_run(tmp_path)
    text = visit(run, [point(AWKWARD, 1e-3, 0.1, note=AWKWARD)])
    assert text.count(AWKWARD) == 4 and file.name in text and "süß is a recurrence" in text
    assert browser.evaluate("document.querySelector('.file code').title") == str(file)
    assert browser.evaluate("document.title").startswith("größe") and texts(browser, "img, script") == []
    assert texts(browser, ".line code") == SOURCE.splitlines()[3:]


def test_a_search_has_its_pareto_plots(browser, visit):
    points = [point("a", 1e-3, 0.01, pareto=True), point("b", 2e-3, 0.1), point("c", status="deadlock")]
    text = visit(dot.simulate(*ones(9, np.float32)), [*points, point("d", 1e-5, 0.3, pareto=True, best=True)])
    assert "4 designs: 3 ok, 1 deadlock" in text and texts(browser, "td.schedule") == list("dabc")
    assert texts(browser, "#search .dot.best") == ["d", "d"] and texts(browser, ".dot.pareto") == ["a", "a"]
    place = "(each => [each.cx.baseVal.value, each.cy.baseVal.value])(document.querySelector('.dot.{}'))"
    (best_x, best_y), (small_x, small_y) = (browser.evaluate(place.format(c)) for c in ("best", "pareto"))
    assert best_x > small_x and best_y > small_y  # larger and quicker, so right and down


def test_a_schedule_shows_its_choices_before_its_bounds(browser, visit):
    points = [
        point("schedule 1; assert len(x) <= 9; for i: ii=2", 1e-4, 0.1),
        point("schedule 1", 1e-3, 0.01),
    ]
    visit(dot.simulate(*ones(9, np.float32)), points)
    assert texts(browser, "td.schedule code") == ["for i: ii=2", "as written"]
    assert texts(browser, "td.schedule p") == ["assert len(x) <= 9"]


def test_the_theme_follows_the_system_or_the_switch(browser, visit):
    run, background = dot.simulate(*ones(9, np.float32)), "getComputedStyle(document.body).backgroundColor"
    visit(run)
    light = browser.evaluate(background)
    visit(run, scheme="dark")
    assert browser.evaluate(background) != light
    assert browser.evaluate(f"document.getElementById('light').click(), {background}") == light


def test_reports_in_a_notebook_keep_to_themselves(browser, tmp_path):
    runs = [awkward_run(tmp_path)[0], chain.simulate(*ones(100))]
    notebook = tmp_path / "notebook.html"
    head = "<!DOCTYPE html><meta charset=utf-8><style>h1 { color: red !important }</style>"
    notebook.write_text(head + "".join(run._repr_html_() for run in runs), encoding="utf-8")
    browser.open(notebook, height=1600)
    assert browser.evaluate("document.styleSheets.length") == 1 and texts(browser, "h1, img") == []
    assert browser.evaluate("document.body.innerText", frame=0).count(AWKWARD) == 2
    assert browser.evaluate("document.querySelectorAll('.band').length", frame=1) == 3
    assert (
        browser.evaluate("getComputedStyle(document.querySelector('h1')).color", frame=1) != "rgb(255, 0, 0)"
    )
    browser.evaluate("document.querySelector('nav a[href=\"#source\"]').click()", frame=1)
    assert browser.evaluate("location.href", frame=1) == "about:srcdoc#source"
    assert browser.problems == [] and browser.requests == [notebook.as_uri()]


def test_echoing_a_long_run_simulates_nothing(monkeypatch):
    run = chain.estimate(*likes(10**9))
    for method in ("run", "estimate", "timeline"):
        monkeypatch.delattr(Simulator, method)
    shown = html.unescape(run._repr_html_())
    assert "These bars are totals" in shown and "not simulated again" in shown and "Bottleneck" in shown


def test_launches_that_were_not_kept_are_estimated_for_a_file_only(tmp_path):
    one, calls = chain.simulate(*ones(100)), []
    run = Relaunched(one, None, 3 * one.cycles + 50, lambda: calls.append(1) or iter([one] * 3)).with_value(0)
    shown = html.unescape(run._repr_html_())
    assert not calls and "the other launches" in shown and one.bottleneck.split(",")[1] in shown
    page = run.html(tmp_path / "run.html").read_text(encoding="utf-8")
    assert "between launches" in page and 'class="band"' in page


def test_the_command_writes_the_page(tmp_path):
    page = tmp_path / "new folder" / "dot.html"
    command = ["simulate", f"{designs.__file__}:dot", "zeros:100", "zeros:100", "--html"]
    assert CliRunner().invoke(app, [*command, str(page)]).exit_code == 0
    assert "II=7" in page.read_text(encoding="utf-8")
    refused = CliRunner().invoke(app, [*command, str(tmp_path)])
    assert refused.exit_code == 2 and "Is a directory" in refused.output


def test_a_path_is_required():
    with pytest.raises(TypeError, match="path of a file, not int"):
        dot.simulate(*ones(9, np.float32)).html(3)


def test_a_file_name_need_not_be_text(tmp_path):
    file = tmp_path / os.fsdecode(b"caf\xe9.py")
    file.write_text(SOURCE, encoding="utf-8")
    run = runpy.run_path(str(file))["größe"].simulate(np.ones(5, np.float32))
    assert "caf\\udce9.py" in run.html(tmp_path / "run.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("device", ["u280", "xc7z020-clg400-1"])
@pytest.mark.parametrize("size", [0, 9])
def test_a_kernel_needs_no_work_and_no_board(device, size, tmp_path):
    @hr.kernel(device=device)
    def nothing():
        pass

    for run in nothing.simulate(), dot.configure(device=device).simulate(*ones(size, np.float32)):
        page = run.html(tmp_path / "run.html").read_text(encoding="utf-8")
        assert "Bottleneck" in page and not re.search(r"\b(nan|inf|None)\b", page.partition("<footer>")[0])


@pytest.mark.parametrize("seed", range(20))
def test_no_boxes_overlap_in_any_graph(seed):
    rng = np.random.default_rng(seed)
    sizes = [tuple(size) for size in rng.integers(30, 200, (rng.integers(1, 30), 2))]
    edges = sorted({(a, b) for a, b in rng.integers(0, len(sizes), (2 * len(sizes), 2)).tolist() if a != b})
    layout = lay_out(sizes, edges)
    starts = np.array(layout.corners)
    ends = starts + sizes
    assert starts.min() >= 0 and (ends <= layout.size).all() and len(layout.paths) == len(edges)
    assert ((starts[:, None] < ends) & (starts < ends[:, None])).all(axis=2).sum() == len(sizes)


def test_long_paths_keep_what_tells_them_apart():
    names = [f"first_unit.time_step.{part}" for part in ("rows.fill", "columns.fill", "columns.drain")]
    assert [folding.short(name, names) for name in names] == ["rows.fill", "columns.fill", "drain"]


def test_many_unlike_tasks_leave_the_slowest_in_view(browser, visit, tmp_path):
    stages = range(50)
    lines = ["import headrace as hr", "from tests.page.designs import load, tire"]
    for stage in stages:
        lines += [
            f"def step{stage}(source, out, count):",
            f"    for _ in hr.range(count, ii={9 if stage == 40 else 1}):",
            f"        out.put(source.get() + {stage})",
        ]
    lines += [
        "@hr.kernel\ndef long(x: hr.i32[:], y: hr.i32[:]):",
        "    links = [hr.stream(hr.i32) for _ in range(51)]\n    with hr.dataflow():",
        "        load(x, links[0])",
        *(f"        step{stage}(links[{stage}], links[{stage + 1}], len(x))" for stage in stages),
        "        tire(links[50], y)",
    ]
    (tmp_path / "long.py").write_text("\n".join(lines))
    visit(runpy.run_path(str(tmp_path / "long.py"))["long"].estimate(*likes(1000)))
    boxes = texts(browser, ".node:not(.terminal) .name")
    assert len(boxes) == 25 and boxes[-1].startswith("other tasks")
    assert texts(browser, ".node.limiting .name") == ["step40"]
