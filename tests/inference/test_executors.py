"""Chains and folds give the same results wherever they run, and stop when they are told to."""

import _thread
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal, assert_equal

import slicpy as sl
from slicpy.inference import chains

pytestmark = pytest.mark.filterwarnings("ignore::slicpy.ConvergenceWarning")


def grouped(rows=40, groups=5):
    with sl.Model() as m:
        m.b = ~sl.normal(0, 1)
        m.tau = ~sl.std_normal(lower=0)
        m.a = ~sl.normal(0, m.tau, n=sl.levels(m.g))
        m.y = ~sl.student_t(4, m.a[m.g] + m.b * m.x, 1)
    rng, g = np.random.default_rng(0), np.arange(rows) % groups
    return m(
        {"g": g.astype(str), "x": rng.normal(size=rows), "y": g / groups + rng.normal(size=rows)}
    )


SMALL, SLOW = grouped(), grouped(rows=3000)
OPTIONS = {"draws": 100, "chains": 3, "seed": 7, "progress": False}


def assert_same(one, other):
    for name in ["a", "b", "tau", "y_prediction"]:
        assert_array_equal(one[name], other[name])
    assert_equal(one.stats, other.stats)
    assert one.info == other.info


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 100}
    listener = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings, **listener) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.fixture
def threads():
    with ThreadPoolExecutor(2) as pool:
        yield pool


@pytest.fixture
def dask_executor(client):
    return client.get_executor()


@pytest.fixture
def here():
    return None


@pytest.fixture
def executor(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def when(monkeypatch):
    """Does something once, as soon as the progress that the bars would show meets a condition."""
    follow, acted = chains._follow, []

    def arrange(condition, action):
        def watch(counts, ended):
            while not ended.wait(0.005):
                if not acted and condition(counts):
                    acted.append(time.monotonic())
                    action()

        def watched(futures, counts, *rest):
            ended = threading.Event()
            threading.Thread(target=watch, args=(counts, ended), daemon=True).start()
            try:
                follow(futures, counts, *rest)
            finally:
                ended.set()

        monkeypatch.setattr(chains, "_follow", watched)
        return acted

    return arrange


def everywhere(*names):
    return pytest.mark.parametrize("executor", names, indirect=True)


@everywhere("threads", "processes", "client", "dask_executor")
def test_the_draws_are_those_of_a_local_run(executor):
    assert_same(sl.sample(SMALL, executor=executor, **OPTIONS), sl.sample(SMALL, **OPTIONS))
    options = OPTIONS | {"init": lambda chain: {"b": chain}}
    assert_same(sl.sample(SMALL, executor=executor, **options), sl.sample(SMALL, **options))


@everywhere("processes", "client")
def test_folds_score_as_they_do_locally(executor):
    fit = sl.sample(SMALL, **OPTIONS)
    far = sl.cv(fit, folds=2, executor=executor, progress=False)
    assert_array_equal(far.pointwise, sl.cv(fit, folds=2, progress=False).pointwise)


@everywhere("processes", "client")
def test_a_workers_error_arrives_as_itself(executor):
    with pytest.raises(sl.ModelError, match="tau"):
        sl.sample(SMALL, executor=executor, init={"tau": -1.0}, **OPTIONS)


def test_a_function_that_cannot_be_sent_is_explained(processes):
    with sl.revise(SMALL) as m:
        m.z = sl.opaque(lambda x: x)(m.x)
    with pytest.raises(Exception, match="top level of a module"):
        sl.sample(m, executor=processes, **OPTIONS)


def test_what_is_no_executor_is_refused():
    with pytest.raises(sl.ModelError, match="executor is 4"):
        sl.sample(SMALL, executor=4)


@everywhere("here", "processes", "client")
def test_ctrl_c_keeps_the_finished_draws(executor, when):
    pressed = when(lambda counts: counts[:, 1].max() >= 600, _thread.interrupt_main)
    with pytest.warns(UserWarning, match="Interrupted"):
        fit = sl.sample(SLOW, draws=10**6, chains=3, seed=7, progress=False, executor=executor)
    assert pressed
    assert not fit.complete
    assert 300 <= fit.draws < 10**5
    whole = sl.sample(SLOW, draws=50, chains=3, seed=7, progress=False)
    assert any(np.array_equal(fit["b"][0, :50], chain) for chain in whole["b"])
    assert sl.sample(SMALL, executor=executor, **OPTIONS).complete  # No worker is still busy.


def test_ctrl_c_in_warm_up_is_raised_and_leaves_no_thread(when):
    before = {thread for thread in threading.enumerate() if "ThreadPool" in thread.name}
    when(lambda counts: counts[:, 0].any(), _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        sl.sample(SLOW, sl.NUTS(warmup=10**6), progress=False)
    assert {thread for thread in threading.enumerate() if "ThreadPool" in thread.name} <= before


def test_ctrl_c_in_the_third_fold_keeps_the_earlier_ones(when):
    fit = sl.sample(grouped(rows=300, groups=30), draws=300, seed=1, progress=False)
    when(lambda counts: counts[2].any(), _thread.interrupt_main)
    with pytest.warns(UserWarning, match="Interrupted"):
        score = sl.cv(fit, exact=True, progress=False)
    assert not score.complete
    assert 0 < score.pointwise.notna().sum() < 30


def test_dask_survives_a_killed_worker(client, when):
    options = OPTIONS | {"draws": 3000, "chains": 4}
    victim = next(iter(client.run(os.getpid).values()))
    killed = when(lambda counts: counts.any(), lambda: os.kill(victim, signal.SIGKILL))
    fit = sl.sample(SLOW, executor=client, **options)
    assert killed
    assert victim not in client.run(os.getpid).values()
    assert_same(fit, sl.sample(SLOW, **options))


def test_two_threads_trace_and_sample_at_once(threads):
    def fit(rows):
        return sl.sample(grouped(rows), **OPTIONS)

    for rows, found in zip([30, 50, 30, 50], threads.map(fit, [30, 50, 30, 50])):
        assert_same(found, fit(rows))
