"""A frozen sentence encoder for task text."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from stairwise.errors import InputError, gist, require_extra


class TextEncoder:
    """Mean-pooled, unit-length embeddings. Each text is encoded once."""

    def __init__(self, source: str | Path) -> None:
        require_extra("models", "A text policy", "transformers")
        from transformers import AutoModel, AutoTokenizer
        from transformers.utils import logging

        logging.disable_progress_bar()
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            self._model = AutoModel.from_pretrained(source, use_safetensors=True, trust_remote_code=False).eval()
        except Exception as error:  # A damaged file raises whatever its own parser does.
            raise InputError(f"The text encoder {source} cannot be loaded: {gist(error)}") from None
        self.features: int = self._model.config.hidden_size
        self.embed = lru_cache(maxsize=4096)(self._embed)

    def save(self, folder: Path) -> None:
        self._tokenizer.save_pretrained(folder)
        self._model.save_pretrained(folder)

    @torch.no_grad()
    def _embed(self, text: str) -> np.ndarray:
        tokens = self._model(**self._tokenizer(text, return_tensors="pt", truncation=True)).last_hidden_state
        return torch.nn.functional.normalize(tokens.mean(1))[0].numpy()
