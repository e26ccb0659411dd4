import subprocess
import sys

SESSION = r"""
from IPython.core.interactiveshell import InteractiveShell

shell = InteractiveShell.instance(colors="nocolor")
for cell in [
    "import numpy as np, headrace as hr\ndef step(v):\n    return v + 1",
    "@hr.kernel\ndef k(x: hr.i32[:]) -> hr.i32:\n    return step(x[0])",
    "x = np.array([40], np.int32)\nprint('first', k(x), k.python(x))",
    "def step(v):\n    return v + 2",
    "run = k.simulate(x)\nprint('second', run.value)\nrun",
    "print(get_ipython().display_formatter.format(run, include=['text/plain'])[0], run.report._repr_html_())",
    "run.report",
    "@hr.kernel\ndef bad(x: hr.i32[:]):\n    x[0] = nowhere",
    "bad(x)",
]:
    shell.run_cell(cell, store_history=True)
"""


def test_kernels_defined_in_cells_run_display_and_fail_cleanly(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.delenv("HEADRACE_TRACEBACK", raising=False)
    output = subprocess.check_output([sys.executable, "-c", SESSION], text=True, stderr=subprocess.STDOUT)
    assert "first 41 41" in output and "second 42" in output
    assert "Bottleneck" in output and "<table>" in output
    assert "It fits." in output and "Report(kernel=" not in output
    assert "CompileError" in output and "x[0] = nowhere\n           ^^^^^^^" in output
    assert "headrace/" not in output
