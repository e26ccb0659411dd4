import subprocess
import sys

SCRIPT = """
import sys
before = set(sys.modules)
import headrace
print(*set(sys.modules) - before)
"""


def test_importing_loads_numpy_and_no_back_end():
    loaded = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).split()
    packages = {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names
    assert {name for name in packages if not name.startswith("_")} == {"headrace", "numpy"}
    assert not [name for name in loaded if name.startswith(("headrace.backend_", "headrace.kernels"))]
