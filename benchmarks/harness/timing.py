"""Timing."""

import timeit
from time import perf_counter, process_time, sleep


def seconds(function, *args):
    """Time one call."""
    start = perf_counter()
    function(*args)
    return perf_counter() - start


def cpu_seconds(function, *args):
    """Measure the CPU time of one call, over all threads."""
    start = process_time()
    function(*args)
    return process_time() - start


def best_seconds(contenders, repeats=3, calls=1):
    """Return the best time of a call for each ``{name: function}``.

    Each function runs once untimed, which excludes compilation. The repeats are
    interleaved, so that a slow spell of the machine falls on all contenders alike.
    A pause before each lets the last contender's idle threads stop spinning.
    """
    for function in contenders.values():
        function()
    times = {name: [] for name in contenders}
    for _ in range(repeats):
        for name, function in contenders.items():
            sleep(0.1)
            times[name].append(timeit.timeit(function, "gc.enable()", number=calls))
    return {name: min(values) / calls for name, values in times.items()}
