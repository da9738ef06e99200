"""The format of pickled runs."""

import io
import pickle
import pickletools
import zlib
from pathlib import Path

import numpy as np
import pytest
from saved_runs import BOX, cost, finish, kinds, outcome

import steadfit as sf

FIRST_RELEASE = (Path(__file__).parent / "saved" / "run-kinds-0.1.pickle").read_bytes()


def first_release():
    class Unpickler(pickle.Unpickler):
        def find_class(self, module, name):
            # NumPy 2 wrote the arrays of the result.
            if np.lib.NumpyVersion(np.__version__) < "2.0.0":
                module = module.replace("numpy._core", "numpy.core")
            return super().find_class(module, name)

    return Unpickler(io.BytesIO(FIRST_RELEASE)).load()


def opened(saved):
    run = sf.Run.__new__(sf.Run)
    run.__setstate__(saved)
    return run


def test_every_kind_of_run_of_the_first_release_goes_on_with_the_same_bits():
    saved = first_release()
    assert saved["runs"].keys() == kinds().keys()
    for name, run in saved["runs"].items():
        assert finish(name, run) == saved["ends"][name], name


def test_results_and_settings_of_the_first_release_open():
    saved = first_release()
    again = pickle.loads(pickle.dumps(saved["result"]))
    assert outcome(saved["result"]) == outcome(again) == saved["result's outcome"]
    assert finish("", again.run) == saved["result's end"]
    classic = sf.DE("rand2exp", 9, 4, (0.3, 0.6), 0.5, "immediate")
    assert saved["searches"] == [sf.DE(), classic, sf.GA(8, 3, 0.5, 0.1, 1)]


def test_a_run_is_written_as_the_first_release_wrote_it():
    for run in first_release()["runs"].values():
        assert run.__getstate__()["state"] in FIRST_RELEASE


def test_a_pickle_holds_no_private_attribute():
    result = sf.DE().minimize(cost, BOX, max_evals=50, rng=0)
    assert result.history.size
    words = [word for _, word, _ in pickletools.genops(pickle.dumps([result, sf.DE(), sf.GA()]))]
    assert {word for word in words if str(word).startswith("_")} <= {"_reconstruct", "_frombuffer"}


@pytest.mark.parametrize("keeps_the_keys", [False, True])
def test_a_newer_format_asks_for_an_upgrade(keeps_the_keys):
    saved = sf.DE().start(BOX).__getstate__() if keeps_the_keys else {}
    with pytest.raises(ValueError, match=r"format 2.*upgrade"):
        opened(saved | {"version": 2})


def test_a_damaged_run_is_refused():
    saved = sf.DE().start(BOX).__getstate__()
    state = saved["state"]
    changes = [{"state": state[:-1]}, {"state": None}, {"asked": "3"}, {"constrained": None}]
    changes += [{"version": version} for version in (0, -1, 2**70, "1", None)]
    for other in (b"", state[:-1], state + b"\0", b"\7" + state[1:], state[:-8] + bytes(8)):
        changes.append({"state": other, "checksum": zlib.crc32(other)})
    for damaged in (None, {}, *(saved | change for change in changes)):
        with pytest.raises(ValueError, match=r"is damaged$"):
            opened(damaged)


@pytest.mark.parametrize("name", kinds())
def test_damage_that_the_checksum_misses_never_panics(name):
    """A panic is no `ValueError`, so it would fail the test."""
    saved, rng = kinds()[name].__getstate__(), np.random.default_rng(0)
    refused = 0
    for place in range(len(saved["state"])):
        state = bytearray(saved["state"])
        state[place] = (state[place] + (1, -1, 5, 64, 128)[rng.integers(5)]) % 256
        try:
            run = opened(saved | {"state": bytes(state), "checksum": zlib.crc32(state)})
        except ValueError as error:
            assert str(error) == "the saved run is damaged"
            refused += 1
            continue
        for _ in range(6):
            run.tell(rng.random(len(run.ask())))
        assert repr(run).startswith("<Run: best")
    assert refused > 0
