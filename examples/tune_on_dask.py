"""Tunes a plain matrix-vector product on a Dask cluster of local workers. It needs the extra `dask`."""

import numpy as np
from distributed import Client

import headrace as hr
from headrace import f32


@hr.kernel(device="kv260", reassociate=True)
def gemv(a: f32[:, :], x: f32[:], y: f32[:]):
    for i in range(a.shape[0]):
        acc = f32(0)
        for j in range(a.shape[1]):
            acc += a[i, j] * x[j]
        y[i] = acc


if __name__ == "__main__":
    a, x, y = np.ones((200, 256), np.float32), np.ones(256, np.float32), np.zeros(200, np.float32)
    # For several machines, give Client the address of your scheduler.
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        tuning = hr.tune(gemv, a, x, y, executor=client, budget={"dsp": 40})
    print(tuning, tuning.run, sep="\n\n")
    assert tuning.run.cycles < gemv.estimate(a, x, y).cycles / 2
    assert "crashed" not in {point.status for point in tuning.table}
