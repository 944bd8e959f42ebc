import threading
import time

import pytest

from tb_ckpt_plugin.errors import Gone
from tb_ckpt_plugin.workspace.jobs import Jobs


def test_work_is_shared_and_shows_what_it_has_so_far():
    jobs, release, published, starts = Jobs(), threading.Event(), threading.Event(), []

    def work(job):
        starts.append(1)
        job.publish(lambda: "part")
        job.report(0.5)
        published.set()
        release.wait(60)
        return "all"

    jobs.poll("key", work, 0)
    published.wait(60)
    partial = jobs.poll("key", work, 0)
    assert (partial.done, partial.progress, partial.result) == (False, 0.5, "part")
    release.set()
    assert jobs.finish("key", work) == jobs.finish("key", work) == "all"
    assert starts == [1]


def test_work_stops_when_nobody_asks():
    jobs, stopped = Jobs(patience=0.05), threading.Event()

    def work(job):
        try:
            while True:
                job.report(0)
                time.sleep(0.01)
        finally:
            stopped.set()

    assert not jobs.poll("key", work, 0).done
    assert stopped.wait(60)


def test_a_failure_is_told_and_then_tried_again():
    jobs = Jobs()

    def fail(job):
        raise Gone("it is gone")

    with pytest.raises(Gone, match="it is gone"):
        jobs.finish("key", fail)
    assert jobs.finish("key", lambda job: 7) == 7


def test_a_paused_job_rests_until_it_is_polled_and_a_stopped_one_ends():
    jobs, steps, stopped = Jobs(patience=60), threading.Semaphore(0), threading.Event()

    def work(job):
        try:
            while True:
                job.report(0)
                steps.release()
                time.sleep(0.001)
        finally:
            stopped.set()

    name = jobs.poll("key", work, 0).job
    jobs.halt([name], pause=True)
    assert not all(steps.acquire(timeout=0.2) for _ in range(1000))
    assert jobs.poll("key", work, 0).job == name
    assert steps.acquire(timeout=60)
    jobs.halt([name], pause=False)
    assert stopped.wait(30)
