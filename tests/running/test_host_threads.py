"""The host's model, when another thread or a signal handler changes its evidence at any instant."""

import itertools
import sys
import threading

import pytest

import microbayes
import networks
import ubayes
from microbayes import reference

NETWORK = networks.ladder(2)


@pytest.fixture(scope="module")
def image():
    return microbayes.compile(NETWORK, query=[0], soft=[2], cells=50, effort="low")


def in_a_thread(change):
    thread = threading.Thread(target=change, daemon=True)
    thread.start()
    thread.join(10)
    assert not thread.is_alive()


def interrupted(action, instant, interruption):
    """Call `interruption` before that many lines of `action` have run. False if there are too few."""
    lines = itertools.count()

    def trace(frame, event, argument):
        if event == "line" and next(lines) == instant:
            interruption()
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        action()
    finally:
        sys.settrace(previous)
    return next(lines) > instant


def assert_answers(model, evidence, likelihoods=None):
    expected = reference.posteriors(NETWORK, evidence, likelihoods)[0]
    assert list(model.posterior(0).values()) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("source", [in_a_thread, lambda change: change()], ids=["thread", "handler"])
def test_a_change_during_a_run_is_in_its_answer_or_there_is_none(image, source):
    model = image.model("cpython")
    for instant in itertools.count(0, 7):
        model.clear()
        model.weigh(2, [1, 3])
        if not interrupted(model.run, instant, lambda: source(lambda: model.observe(3, 1))):
            break
        try:
            model.possible()
        except ubayes.NotReady:  # it came after the run's end
            model.run()
        assert_answers(model, {3: 1}, {2: [1, 3]})
    assert instant > 100


@pytest.mark.parametrize("source", [in_a_thread, lambda change: change()], ids=["thread", "handler"])
def test_evidence_given_during_a_clear_is_withdrawn_by_the_next(image, source):
    model = image.model("cpython")
    for instant in itertools.count():
        model.observe(1, 0)
        model.weigh(2, [1, 3])
        if not interrupted(model.clear, instant, lambda: source(lambda: model.observe(3, 1))):
            break
        model.clear()
        model.run()
        assert_answers(model, {})
    assert instant > 10


def test_a_thread_that_keeps_changing_evidence_leaves_the_compiled_kernel_right(image):
    model, done = image.model("numba"), threading.Event()

    def change():
        for turn in range(3000):
            model.observe(1, turn % 2)
            model.weigh(2, [turn, 1])
            model.clear()
        model.observe(3, 1)
        done.set()

    thread = threading.Thread(target=change)
    thread.start()
    while not done.is_set() and thread.is_alive():
        model.run()
    thread.join()
    model.run()
    assert_answers(model, {3: 1})
