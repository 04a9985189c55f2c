"""The worker threads of a run."""

import threading

import pytest

import edakit as ek
from edakit.base import memory
from edakit.base.threads import Workers


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("n_tasks", [0, 1, 2, 200])
def test_each_task_is_done_once_in_the_callers_context(count, n_tasks):
    done = []
    with Workers(count) as workers, ek.memory_limit(123):
        answers = workers.map(lambda task: done.append(task) or (task, memory.limit()), range(n_tasks))
    assert answers == [(task, 123) for task in range(n_tasks)]
    assert sorted(done) == list(range(n_tasks))


def test_all_workers_run_at_once_and_the_caller_is_one():
    barrier = threading.Barrier(3, timeout=30)
    with Workers(3) as workers:
        threads = workers.map(lambda _: (barrier.wait(), threading.current_thread())[1], range(6))
    assert len(set(threads)) == 3
    assert threading.current_thread() in threads


@pytest.mark.parametrize("failing", [0, 9])
def test_an_error_in_any_thread_reaches_the_caller(failing):
    with Workers(2) as workers, pytest.raises(ZeroDivisionError):
        workers.map(lambda task: 1 / (task - failing), range(10))
