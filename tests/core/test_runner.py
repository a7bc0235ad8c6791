"""The threads that stay between calls."""

import multiprocessing

from dendroflow.core.runner import Threads


def powers(base):
    return list(Threads(2).map(pow, base, range(20)))


def test_a_kernel_can_use_threads_itself():
    nested = Threads(2).map(lambda _, base: powers(base), None, range(6))
    assert list(nested) == [[base**power for power in range(20)] for base in range(6)]


def test_a_forked_process_does_not_wait_for_its_parents_threads():
    expected = powers(3)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(powers, [3]).get(timeout=60) == expected
