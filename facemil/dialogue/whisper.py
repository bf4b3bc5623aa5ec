"""The speech model: OpenAI's Whisper base, run by faster-whisper on CTranslate2.

The weights are OpenAI's own files, pinned and checked. They are converted once to CTranslate2's 8-bit
format, and the result is kept in the user's cache. CTranslate2's own converter is not used because it needs
PyTorch and Transformers, which are several gigabytes.
"""

import json
import shutil
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facemil._cache import cached_arrays
from facemil._download import check_file, download
from facemil.errors import ModelError

NAME = "whisper-base"
REVISION = "e37978b90ca9030d5170a5c07aadb050351a65bb"
CHECKSUMS = {
    "generation_config.json": "444b3f636d2fff89dd9ecf549e2a085b61f7ff0fa0246d4628bac6a3b8cc9ba4",
    "model.safetensors": "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b",
    "tokenizer.json": "27fc476bfe7f17299480be2273fc0608e4d5a99aba2ab5dec5374b4482d1a566",
}
_N_LAYERS = 6  # in the encoder, and in the decoder
_N_HEADS = 8


def require_extra() -> None:
    """Raise ModelError unless the libraries of the extra `speech` are installed."""
    if not (find_spec("faster_whisper") and find_spec("safetensors")):
        raise ModelError("speech recognition needs the extra `speech`: pip install 'facemil[speech]'")


def find_weights(models: Path | None) -> Path:
    """The folder of the checked weights: `models`/whisper-base if that exists, else from the model hub."""
    if models is None or not (models / NAME).is_dir():
        return download(f"openai/{NAME}", REVISION, CHECKSUMS)
    for name, checksum in CHECKSUMS.items():
        check_file(models / NAME / name, checksum)
    return models / NAME


def converted_files(weights: Path) -> dict[str, NDArray]:
    """The bytes of each file that CTranslate2 reads, from the cache or else converted from `weights`."""
    return cached_arrays(NAME, [__file__], lambda: _convert(weights))


def load_whisper(weights: Path, n_threads: int) -> Any:
    """A `faster_whisper.WhisperModel` for the CPU, from the folder that `find_weights` gave."""
    require_extra()
    from faster_whisper import WhisperModel

    files = {name: content.tobytes() for name, content in converted_files(weights).items()}
    return WhisperModel(NAME, files=files, device="cpu", compute_type="int8", cpu_threads=n_threads)


def _convert(weights: Path) -> dict[str, NDArray]:
    from ctranslate2.specs import WhisperSpec
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    spec = WhisperSpec(_N_LAYERS, _N_HEADS, _N_LAYERS, _N_HEADS)
    _set_weights(spec, load_file(weights / "model.safetensors"))
    token_numbers = Tokenizer.from_file(str(weights / "tokenizer.json")).get_vocab()
    spec.register_vocabulary(sorted(token_numbers, key=token_numbers.__getitem__))
    settings = json.loads((weights / "generation_config.json").read_bytes())
    spec.config.suppress_ids = settings["suppress_tokens"]
    spec.config.suppress_ids_begin = settings["begin_suppress_tokens"]
    spec.config.alignment_heads = settings["alignment_heads"]
    spec.config.lang_ids = sorted(settings["lang_to_id"].values())
    spec.validate()
    spec.optimize(quantization="int8")
    with TemporaryDirectory() as folder:
        spec.save(folder)
        shutil.copy(weights / "tokenizer.json", folder)
        return {path.name: np.fromfile(path, np.uint8) for path in Path(folder).iterdir()}


def _set_weights(spec: Any, arrays: dict[str, NDArray]) -> None:
    """Put each array, which has its name from Transformers, in its place in CTranslate2's description."""

    def set_linear(layer: Any, *names: str) -> None:
        """Several names make one layer, whose outputs are theirs in a row. Attention's keys have no bias."""
        matrices = [arrays[f"{name}.weight"] for name in names]
        no_bias = np.zeros(len(matrices[0]), np.float32)
        layer.weight = np.concatenate(matrices)
        layer.bias = np.concatenate([arrays.get(f"{name}.bias", no_bias) for name in names])

    def set_norm(layer: Any, name: str) -> None:
        layer.gamma = arrays[f"{name}.weight"]
        layer.beta = arrays[f"{name}.bias"]

    def set_attention(attention: Any, name: str, *groups: str) -> None:
        """Each group has the letters of the projections (query, key, value) that make one layer."""
        for layer, letters in zip(attention.linear[:-1], groups, strict=True):
            set_linear(layer, *(f"{name}.{letter}_proj" for letter in letters))
        set_linear(attention.linear[-1], f"{name}.out_proj")
        set_norm(attention.layer_norm, f"{name}_layer_norm")

    set_linear(spec.encoder.conv1, "model.encoder.conv1")
    set_linear(spec.encoder.conv2, "model.encoder.conv2")
    spec.decoder.embeddings.weight = arrays["model.decoder.embed_tokens.weight"]
    spec.decoder.projection.weight = spec.decoder.embeddings.weight
    for part, prefix in ((spec.encoder, "model.encoder"), (spec.decoder, "model.decoder")):
        part.position_encodings.encodings = arrays[f"{prefix}.embed_positions.weight"]
        set_norm(part.layer_norm, f"{prefix}.layer_norm")
        for number, block in enumerate(part.layer):
            name = f"{prefix}.layers.{number}"
            set_attention(block.self_attention, f"{name}.self_attn", "qkv")
            if part is spec.decoder:
                set_attention(block.attention, f"{name}.encoder_attn", "q", "kv")
            set_linear(block.ffn.linear_0, f"{name}.fc1")
            set_linear(block.ffn.linear_1, f"{name}.fc2")
            set_norm(block.ffn.layer_norm, f"{name}.final_layer_norm")
