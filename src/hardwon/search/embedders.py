"""Embedders: the Protocol, and sentence encoders from the Hugging Face Hub or a folder, run with ONNX."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from hardwon.config import expand
from hardwon.errors import EmbedderError, MissingExtraError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2"
_MOST_TOKENS = 256


class Embedder(Protocol):
    """Any callable that gives one vector for each text."""

    def __call__(self, texts: list[str], /) -> ArrayLike | Sequence[Sequence[float]]: ...


def name_of(embedder: Embedder) -> str:
    """What trained weights know it by."""
    return str(getattr(embedder, "name", "a callable"))


class OnnxEmbedder:
    """Mean-pooled token states. The model is fetched and loaded on first use."""

    def __init__(self, name: str) -> None:
        from importlib.util import find_spec

        if not all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
            raise MissingExtraError.needed_for(f"The embedder {name!r}", "local")
        self.name = LOCAL_MODEL if name == "local" else name

    def __call__(self, texts: list[str], /) -> ArrayLike:
        import numpy as np

        tokenizer, session = self._model
        wanted = {tensor.name for tensor in session.get_inputs()}
        vectors = []
        # One text at a time: there is no padding to pay for, and a vector cannot depend on its batch.
        for text in texts:
            ids = list(tokenizer.encode(text.encode(errors="replace").decode()).ids)
            tokens = np.array(
                [ids[: _MOST_TOKENS - 1] + ids[-1:] if len(ids) > _MOST_TOKENS else ids], np.int64
            )
            inputs = {
                "input_ids": tokens,
                "attention_mask": np.ones_like(tokens),
                "token_type_ids": np.zeros_like(tokens),
            }
            states = session.run(None, {name: inputs[name] for name in wanted})[0]
            vectors.append(states[0].mean(axis=0))
        return np.array(vectors)

    @cached_property
    def _model(self) -> tuple[Any, Any]:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        # The file pads and truncates to 128 tokens. Editing it works alike in every version of tokenizers.
        settings = json.loads(self._fetch("tokenizer.json").read_bytes())
        tokenizer = Tokenizer.from_str(json.dumps(settings | {"truncation": None, "padding": None}))
        if hasattr(tokenizer, "compile"):  # from tokenizers 1.0, only a compiled tokenizer encodes
            tokenizer = tokenizer.compile()
        model = str(self._fetch("onnx/model.onnx"))
        return tokenizer, onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])

    def _fetch(self, file: str) -> Path:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        if (folder := expand(self.name)).is_dir():
            return folder / file
        try:
            cached = try_to_load_from_cache(self.name, file)
            return Path(cached if isinstance(cached, str) else hf_hub_download(self.name, file))
        except (OSError, ValueError) as error:
            raise EmbedderError(
                f"cannot fetch {file} of {self.name!r} ({type(error).__name__}):"
                " check the name and the network, or give a folder that holds the model"
            ) from error
