"""A default fit on two cores against one, on generated tables of 17 features.

The serial share is the CPU time of the calling thread, which waits while the others
work, over that of the whole fit on two cores.
"""

import time

from ..harness.models import load_kernels, wnn
from ..harness.processes import isolated
from ..harness.synthetic import table
from ..harness.tables import write_table
from ..harness.timing import seconds

# Rows, parameters, and the fits of which the quickest counts.
CASES = [
    (3000, {}, 3),
    (10_000, {}, 3),
    (100_000, {}, 1),
    (1_000_000, {}, 1),
]


def run(settings):
    cases = settings.pick(CASES, [(3000, {"max_iter": 2}, 1)])
    one, two = (isolated(measure, cases, cores=cores) for cores in (1, 2))
    rows = [
        {
            "rows": case[0],
            "one core, s": alone,
            "two cores, s": together,
            "speed-up": alone / together,
            "serial share, %": 100 * share,
        }
        for case, (alone, _), (together, share) in zip(cases, one, two, strict=True)
    ]
    write_table(settings, "cores", rows)


def measure(cases):
    load_kernels()
    return [min(time_fit(n, options) for _ in range(k)) for n, options, k in cases]


def time_fit(n_rows, parameters):
    X, y = table(n_rows, 17)
    own, every = time.thread_time(), time.process_time()
    spent = seconds(wnn(y, **parameters).fit, X, y)
    return spent, (time.thread_time() - own) / (time.process_time() - every)
