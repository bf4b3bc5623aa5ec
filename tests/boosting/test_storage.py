import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from facemil import Bags, SSMILBoost
from facemil.errors import InputError, ModelError

VERSION_1 = Path(__file__).with_name("version-1.npz")
VERSION_2 = Path(__file__).with_name("version-2.npz")


def test_a_saved_model_comes_back_whole(witness_bags, tmp_path):
    bags, y = witness_bags(classes=3)
    model = SSMILBoost(np.int64(9), early_stopping=True, random_state=3)
    model.fit(bags, np.array(["Zoë", "b", "c"], object)[y]).save(tmp_path / "model")
    loaded = SSMILBoost.load(tmp_path / "model")
    assert loaded.get_params() == model.get_params() and vars(loaded).keys() == vars(model).keys()
    for name in ("classes_", "feature_importances_", "train_loss_", "validation_loss_"):
        np.testing.assert_equal(getattr(loaded, name), getattr(model, name))
    np.testing.assert_equal(loaded.predict_proba(bags), model.predict_proba(bags))


def test_reads_a_file_of_the_first_version(witness_bags):
    assert SSMILBoost.load(VERSION_1).score(*witness_bags(seed=1)) > 0.95


def rewritten(folder, **changes):
    with np.load(VERSION_1) as arrays:
        np.savez(folder / "changed.npz", **{**arrays, **changes})
    return folder / "changed.npz"


def test_a_later_version_asks_for_an_upgrade(tmp_path):
    header = json.dumps({"format": "facemil.SSMILBoost", "version": 3})
    with pytest.raises(ModelError, match=r"version 3.*upgrade"):
        SSMILBoost.load(rewritten(tmp_path, header=header))


@pytest.mark.parametrize(
    "change",
    [
        {"header": "[]"},
        {"classes": np.array([0, 1], object)},  # a pickle
        {"classes": [0, 1, 2]},
        {"mean.features": np.full((12, 1), 99)},
        {"summary.values": np.zeros((3, 1, 2), np.float32)},
        {"centre": np.full(8, np.nan)},
    ],
)
def test_arrays_that_do_not_fit_are_refused(tmp_path, change):
    with pytest.raises(ModelError, match="damaged"):
        SSMILBoost.load(rewritten(tmp_path, **change))


def test_other_files_are_refused(tmp_path):
    whole = VERSION_1.read_bytes()
    for content in (b"", whole[:2000], whole[:300] + bytes(50) + whole[350:], pickle.dumps(SSMILBoost())):
        (tmp_path / "model").write_bytes(content)
        with pytest.raises(ModelError, match="damaged"):
            SSMILBoost.load(tmp_path / "model")


def test_a_file_of_the_second_version_keeps_its_origin_and_its_names(witness_bags, tmp_path):
    bags, y = witness_bags(seed=1)
    assert SSMILBoost.load(VERSION_2).score([bag + 1.7e9 for bag in bags], y) > 0.95
    SSMILBoost.load(VERSION_2).save(tmp_path / "again.npz")
    with np.load(VERSION_2) as first, np.load(tmp_path / "again.npz") as again:
        np.testing.assert_equal(dict(again), dict(first))


def test_a_save_that_fails_half_way_leaves_the_older_file(tmp_path, monkeypatch):
    def fill_the_disk(file, **_):
        file.write(b"half")
        raise OSError("No space left on device")

    (tmp_path / "model").write_bytes(b"older")
    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        SSMILBoost.load(VERSION_1).save(tmp_path / "model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"older"]


def test_a_save_follows_a_link_and_keeps_a_private_file_private(tmp_path):
    (tmp_path / "model").touch(0o600)
    (tmp_path / "link").symlink_to("model")
    SSMILBoost.load(VERSION_1).save(tmp_path / "link")
    assert SSMILBoost.load(tmp_path / "model").n_estimators_ == 12
    assert (tmp_path / "model").stat().st_mode & 0o777 == 0o600


def test_a_path_must_name_a_file(tmp_path):
    with pytest.raises(InputError, match="path must be"):
        SSMILBoost.load(None)
    for path in (3, tmp_path):
        with pytest.raises(InputError, match="must be"):
            SSMILBoost.load(VERSION_1).save(path)


def test_classes_that_need_a_pickle_are_refused(tmp_path):
    model = SSMILBoost(1).fit(Bags(np.eye(2), [0, 1], [0, 1, 2], np.eye(2), classes=["Ann", None]))
    with pytest.raises(InputError, match="classes"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
