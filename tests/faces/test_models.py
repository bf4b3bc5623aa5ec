import numpy as np
import pytest
from huggingface_hub import constants

from facemil.errors import InputError, ModelError
from facemil.faces import yunet
from facemil.faces.align import describe_photo
from facemil.faces.models import choose_models

PICTURE = np.zeros((40, 40, 3), np.uint8)


def test_auto_falls_back_and_says_how_to_change_that(tmp_path, monkeypatch, caplog):
    monkeypatch.delenv("FACEMIL_MODELS")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    models = choose_models("auto")
    assert models.name == "builtin" and len(caplog.messages) == 1
    assert "HF_HUB_OFFLINE" in models.fallback_note and "--models hub" in models.fallback_note
    assert not choose_models("builtin").fallback_note
    with pytest.raises(ModelError, match="without the hub"):
        choose_models("hub")


def test_a_folder_must_hold_the_right_files(tmp_path, monkeypatch):
    with pytest.raises(ModelError, match="not a folder"):
        choose_models(tmp_path / "absent")
    monkeypatch.setenv("FACEMIL_MODELS", str(tmp_path))
    with pytest.raises(ModelError, match=yunet.FILE.name):
        choose_models()
    (tmp_path / yunet.FILE.name).write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(ModelError, match="SHA-256"):
        choose_models()
    assert choose_models("builtin").name == "builtin"


def test_an_unknown_provider_is_refused():
    with pytest.raises(ModelError, match="CPUExecutionProvider"):
        choose_models("builtin", ["NoSuchProvider"])


@pytest.mark.parametrize(
    "call",
    [
        lambda models: choose_models(None),
        lambda models: choose_models("builtin", providers=3),
        lambda models: models.detector.detect("picture.jpg"),
        lambda models: models.detector.detect(PICTURE / 255),
        lambda models: models.detector.detect(PICTURE[..., 0]),
        lambda models: models.detector.detect(PICTURE[:0]),
        lambda models: models.descriptor.describe(PICTURE[None]),
        lambda models: models.descriptor.describe([None]),
        lambda models: describe_photo(None, models.detector, models.descriptor),
        lambda models: describe_photo(PICTURE, models.descriptor, models.detector),
    ],
)
def test_an_argument_of_the_wrong_type_is_an_input_error(call):
    with pytest.raises(InputError):
        call(choose_models("builtin"))
