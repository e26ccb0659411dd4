"""Remakes the README's picture of a report: `python -m scripts.screenshot`. It needs Chromium."""

import tempfile
from pathlib import Path

import numpy as np
import scipy.sparse

from headrace.kernels import sparse
from tests.browser import Browser

PICTURE = Path(__file__).parent.parent / "docs" / "images" / "report.png"


def main() -> None:
    # Rows grow longer down the matrix, so the stalls change as the run goes on.
    rng, size = np.random.default_rng(0), 3000
    chances = np.geomspace(0.0005, 0.015, size)[:, None]
    matrix = scipy.sparse.csr_array(rng.random((size, size)) < chances, dtype=np.float32)
    run = sparse.spmv(matrix, np.ones(size, np.float32), design="csr")
    with tempfile.TemporaryDirectory() as folder, Browser() as browser:
        browser.open(run.html(Path(folder, "report.html")), width=1100)
        PICTURE.write_bytes(browser.screenshot(down_to="#timeline"))


if __name__ == "__main__":
    main()
