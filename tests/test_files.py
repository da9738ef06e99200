"""Writing model files, and reading damaged ones."""

import json
import os
import stat

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from synthetic import log

import steadfit as sf

U, Y, _ = log(length=81, share=0.1)
X = np.column_stack([np.roll(U, 1), np.roll(U, 2)])
MAKERS = {
    "Fit": lambda: sf.identify(U, Y, sf.OE(2, 2, 1), rng=0),
    "RankRegressor": lambda: sf.RankRegressor().fit(X, Y),
    "IntervalRegressor": lambda: sf.IntervalRegressor(0.8, random_state=0).fit(X, Y),
    "EnvelopeRegressor": lambda: sf.EnvelopeRegressor(search=sf.GA(10, 20)).fit(X, Y),
}
posix = pytest.mark.skipif(os.name != "posix", reason="modes and pipes are POSIX's")


@pytest.fixture(scope="module", params=MAKERS)
def model(request):
    return MAKERS[request.param]()


@pytest.fixture(scope="module")
def fit():
    return MAKERS["Fit"]()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture
def umask():
    old = os.umask(0o022)
    yield
    os.umask(old)


def saved(model, path):
    model.save(path)
    return json.loads(path.read_text())


def assert_refused(document, path, words=""):
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=f"is damaged or is not a steadfit model file.*{words}"):
        sf.load(path)


def records(node):
    """Each dictionary of a document, but for those within a band, which are the core's."""
    if isinstance(node, dict):
        yield node
        node = [value for key, value in node.items() if key != "band"]
    for child in node if isinstance(node, list) else []:
        yield from records(child)


def test_every_key_is_needed(model, path):
    document = saved(model, path)
    assert (document["version"], document["kind"]) == (3, type(model).__name__)
    for record in list(records(document)):
        for key in list(record):
            value = record.pop(key)
            assert_refused(document, path)
            record[key] = value


def test_files_that_are_not_ours_or_are_newer(fit, path):
    document = saved(fit, path)
    for text in (path.read_text()[:500], "", "[]"):
        path.write_text(text)
        with pytest.raises(ValueError, match="is damaged"):
            sf.load(path)
    for change in {"kind": "load"}, {"kind": []}, {"version": 0}, {"version": "2"}:
        assert_refused(document | change, path)
    path.write_text(json.dumps(document | {"version": 4}))
    with pytest.raises(ValueError, match="upgrade steadfit"):
        sf.load(path)


@pytest.mark.parametrize(
    "change", [{"length": 10**15}, {"length": 10**9}, {"length": 80}, {"bits": "!"}], ids=str
)
def test_a_mask_is_as_long_as_its_bits(model, change, path):
    document = saved(model, path)
    mask = document["content"].get("fitted", document["content"])["outliers"]
    assert mask["length"] == 81
    mask |= change
    assert_refused(document, path)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *[("params", [1, 0.5, -1.5, odd]) for odd in (None, True, "0.7", "nan", [0.7])],
        ("stderr", [1, 1, 1, 1]),
        ("stderr", [1, 1, 1, 1, -1]),
        ("covariance", np.eye(4).tolist()),
        ("offset", [0.0]),
        ("dt", 0),
        ("input_names", ["a", "b"]),
        ("output_name", 1),
        ("signal_ranges", [[0, 1]]),
    ],
    ids=str,
)
def test_a_bad_value_is_named(fit, key, value, path):
    document = saved(fit, path)
    document["content"][key] = value
    assert_refused(document, path, key)


def test_a_covariance_is_kept_with_its_infinities(fit, path):
    document = saved(fit, path)
    matrix = np.arange(25.0).reshape(5, 5).tolist()
    matrix[1][:3] = "nan", "inf", "-inf"
    document["content"]["covariance"] = matrix
    path.write_text(json.dumps(document))
    assert_array_equal(sf.load(path).covariance, np.array(matrix, dtype=float)[:4, :4])
    assert saved(sf.load(path), path) == document


def test_an_aliased_column_is_kept(path):
    with pytest.warns(UserWarning, match="collinear"):
        fit = sf.RankRegressor().fit(X[:, [0, 0, 1]], Y)
    fit.save(path)
    assert sf.load(path).summary() == fit.summary() and sf.load(path).df_resid_ == fit.df_resid_
    assert_array_equal(sf.load(path).covariance_, fit.covariance_)


def test_a_subclass_is_saved_as_our_class(path):
    class Fit(sf.RankRegressor):
        def __init__(self, note="mine"):
            super().__init__("bent", n_jobs=np.int64(1))
            self.note = note

    Fit().fit(X, Y).save(path)
    assert type(sf.load(path)) is sf.RankRegressor and sf.load(path).scores == "bent"


@posix
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666, 0o444, 0o755], ids=oct)
def test_saving_keeps_the_mode_and_the_draft_is_no_more_open(fit, mode, path, umask, monkeypatch):
    fit.save(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o644
    path.chmod(mode)
    drafts = []
    monkeypatch.setattr(os, "fsync", lambda file: drafts.append(os.fstat(file).st_mode))
    fit.save(path)
    assert stat.S_IMODE(path.stat().st_mode) == mode
    assert [stat.S_IMODE(draft) & ~mode for draft in drafts] == [0]


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root gives files away")
def test_saving_keeps_the_owners_or_else_closes_the_file_to_the_group(fit, path, monkeypatch):
    path.touch(0o640)
    os.chown(path, 123, 456)
    fit.save(path)
    assert (path.stat().st_uid, path.stat().st_gid) == (123, 456)

    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "chown", refuse)
    fit.save(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@posix
def test_a_link_is_followed(fit, path, tmp_path):
    path.touch(0o600)
    (tmp_path / "link").symlink_to(path)
    fit.save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and stat.S_IMODE(path.stat().st_mode) == 0o600
    assert sf.load(path).model == fit.model


@posix
def test_only_a_regular_file_is_replaced(fit, path, tmp_path):
    os.mkfifo(path)
    with pytest.raises(OSError, match=r"Not a regular file.*model\.json"):
        fit.save(path)
    with pytest.raises(IsADirectoryError):
        fit.save(tmp_path)
    assert path.is_fifo() and list(tmp_path.iterdir()) == [path]


def test_a_failed_save_leaves_the_old_file_and_no_draft(fit, path, tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space.*model\.json"):
        fit.save(path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
