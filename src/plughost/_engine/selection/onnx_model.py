"""A sentence-embedding model in ONNX form, from a folder or from Hugging Face."""

import hashlib
import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from plughost._engine.base.files import write_atomically
from plughost.contract._errors import PluginError
from plughost.contract._paths import expand_home

Vectors = NDArray[np.float32]
_MOST_TOKENS = 256
_WEIGHT_FILES = ("onnx/model.onnx", "model.onnx")


class OnnxEmbedder:
    def __init__(self, model: str, start: Path, cache: Path | None) -> None:
        try:
            weights, vocabulary = _model_files(model, start)
            tokenizer = Tokenizer.from_file(str(vocabulary))
            self._session = onnxruntime.InferenceSession(
                weights, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # three libraries, and no common base class
            reason = str(error).partition("\n")[0]
            raise PluginError(
                f"Cannot load the selection model {model!r}: {reason}",
                "selection.model must be a folder or a Hugging Face model that has "
                "tokenizer.json and onnx/model.onnx.",
            ) from error
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=_MOST_TOKENS)
        self._tokenizer = tokenizer.compile()
        status = weights.stat()
        version = _digest(f"{weights.resolve()} {status.st_size} {status.st_mtime_ns}")
        self._file = cache / "vectors" / f"{version}.npz" if cache else None
        self._vectors = self._read_cache()
        self._texts: Sequence[str] = ()
        self._matrix: Vectors = np.empty(0, np.float32)

    def similarities(self, request: str, texts: Sequence[str]) -> Sequence[float]:
        if texts != self._texts:
            self._matrix, self._texts = self._matrix_for(texts), texts
        cosines: list[float] = (self._matrix @ self._embed(request)).tolist()
        return cosines

    def _matrix_for(self, texts: Sequence[str]) -> Vectors:
        keys = [_digest(text) for text in texts]
        known = self._vectors
        self._vectors = {
            key: known[key] if key in known else self._embed(text)
            for key, text in zip(keys, texts, strict=True)
        }
        if self._file and self._vectors.keys() - known.keys():
            content = io.BytesIO()
            np.savez(content, keys=list(self._vectors), vectors=list(self._vectors.values()))
            with suppress(OSError):
                write_atomically(self._file, content.getvalue(), durable=False)
        return np.stack([self._vectors[key] for key in keys])

    def _read_cache(self) -> dict[str, Vectors]:
        if self._file:
            unreadable = (OSError, ValueError, KeyError, EOFError, BadZipFile)
            with suppress(*unreadable), self._file.open("rb") as file, np.load(file) as stored:
                return dict(zip(stored["keys"].tolist(), stored["vectors"], strict=True))
        return {}

    def _embed(self, text: str) -> Vectors:
        encoded = self._tokenizer.encode(text.encode(errors="replace").decode())
        offered = {
            "input_ids": encoded.ids,
            "attention_mask": encoded.attention_mask,
            "token_type_ids": encoded.type_ids,
        }
        feed = {i.name: np.array([offered[i.name]], np.int64) for i in self._session.get_inputs()}
        output = self._session.run(None, feed)[0][0]
        pooled = output.mean(axis=0) if output.ndim == 2 else output
        unit: Vectors = (pooled / (np.linalg.norm(pooled) or 1.0)).astype(np.float32)
        return unit


def _model_files(model: str, start: Path) -> tuple[Path, Path]:
    folder = start / expand_home(model)
    if folder.is_dir():
        present = (folder / name for name in _WEIGHT_FILES if (folder / name).is_file())
        return next(present, folder / _WEIGHT_FILES[0]), folder / "tokenizer.json"
    if model.startswith((".", "/", "~")):
        raise FileNotFoundError("there is no such folder.")
    return _from_hub(model, _WEIGHT_FILES[0]), _from_hub(model, "tokenizer.json")


def _from_hub(model: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # Once it is here, the network is never asked again.
    cached: Any = try_to_load_from_cache(model, name)
    return Path(cached if isinstance(cached, str) else hf_hub_download(model, name))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]
