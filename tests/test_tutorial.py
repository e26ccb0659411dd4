"""Follows the tutorial block by block, and checks that each quoted output is what its step prints."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

from tests.agree import needs_compiler

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"# (\w+\.py)\n")
# The commands of the interpreter under test, whether or not its environment is active.
SHELL = 'headrace() { "$PYTHON" -m headrace "$@"; }; pytest() { "$PYTHON" -m pytest "$@"; }\n'


def run_shell(commands):
    environment = {**os.environ, "PYTHON": sys.executable, "COLUMNS": "200", "PYTEST_ADDOPTS": ""}
    done = subprocess.run(["bash", "-ec", SHELL + commands], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_quotes(quoted, printed):
    """The quoted words come in that order; `...` stands for what is left out."""
    rest = " ".join(printed.split())
    for piece in filter(str.strip, quoted.split("...")):
        _, found, rest = rest.partition(" ".join(piece.split()))
        assert found, f"The tutorial quotes\n{piece}\nbut the step prints\n{printed}"


@needs_compiler
def test_each_step_prints_what_the_tutorial_says(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "kernels", raising=False)
    _install, *blocks = BLOCK.findall((ROOT / "docs/tutorial.md").read_text())
    names, printed = {}, ""
    for number, (language, text) in enumerate(blocks):
        if language == "text":
            assert_quotes(text, printed)
        elif language == "sh":
            printed = run_shell(text)
        elif named := FILE_NAME.match(text):
            Path(named[1]).write_text(text)
        else:
            cell = tmp_path / f"cell_{number}.py"
            cell.write_text(text)
            names = runpy.run_path(str(cell), init_globals=names)
            printed = capsys.readouterr().out
    del sys.modules["kernels"]
    assert Path("baselines/test_misfit.json").exists()
