"""The object's name, from what was said at the start of a video."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import av
import numpy as np
import torch

from stairwise.data.video import Video
from stairwise.errors import InputError
from stairwise.label.models import load_pretrained
from stairwise.label.names import bare_name, plain, said_outright, substituted

RATE, SECONDS = 16_000, 30
_SILENCE = 0.001
_NO_SPEECH = 0.5
_MOST_TOKENS = 48
_RIVALS = 6
_CLEAR_LEAD = 2.0
"""In nats: the best name must be seven times as likely as the next."""

_FURTHEST = 3.0
"""In nats: how much less likely than Whisper's own words a listed name may be."""

_SURE = 0.3
"""With no list, the least probability of each token."""


@dataclass(frozen=True)
class Heard:
    """`name` is empty if there is a `doubt`, which says why."""

    words: str
    name: str = ""
    doubt: str = ""


def read_sound(video: Video) -> np.ndarray | None:
    """The first `SECONDS` as mono samples at `RATE`, or None if there is no sound track."""
    with video.open() as container:
        if not container.streams.audio:
            return None
        resampler, pieces, count = av.AudioResampler("flt", "mono", RATE), [np.zeros(0, np.float32)], 0
        for frame in container.decode(audio=0):
            for piece in resampler.resample(frame):
                pieces.append(piece.to_ndarray()[0])
                count += piece.samples
            if count >= RATE * SECONDS:
                break
    return np.concatenate(pieces)[: RATE * SECONDS]


class Listener:
    """Whisper, and the judgement of whether it heard a name.

    Args:
        model: a Whisper's name on the Hub, or its folder.
        language: a code such as "en".
    """

    def __init__(self, model: str, language: str, device: torch.device) -> None:
        if (kind := load_pretrained("AutoConfig", model).model_type) != "whisper":
            raise InputError(f"{model} is a {kind} model, not Whisper. Give one such as openai/whisper-small.")
        self._model: Any = load_pretrained("WhisperForConditionalGeneration", model, device)
        self._processor: Any = load_pretrained("WhisperProcessor", model)
        self._options: dict[str, str] = {}
        if getattr(self._model.generation_config, "is_multilingual", False):
            self._options = {"language": language, "task": "transcribe"}
        elif language.lower() not in ("en", "english"):
            raise InputError(f"{model} knows only English. For {language!r}, give one such as openai/whisper-small.")
        try:
            self._processor.tokenizer.set_prefix_tokens(**self._options, predict_timestamps=False)
            self._prefix: list[int] = self._processor.tokenizer.prefix_tokens
        except ValueError:
            raise InputError(f"Whisper has no language {language!r}. Give a code such as en, de or zh.") from None

    @torch.inference_mode()
    def hear(self, sound: np.ndarray, objects: Sequence[str] = ()) -> Heard:
        """What was said and, if it leaves no doubt, the name: one of `objects`, or with no list the words themselves."""
        if np.abs(sound).max(initial=0) < _SILENCE:
            return Heard("", doubt="its sound is silent")
        encoded = self._encode(sound)
        if not plain(words := self._transcribe(encoded)):
            return Heard("", doubt="no words were heard")
        if objects:
            return self._match(encoded, words, list(dict.fromkeys(objects)))
        if (name := bare_name(words)) and self._rate(encoded, [words])[0].exp().min() >= _SURE:
            return Heard(words, name)
        return Heard(words, doubt=f"{words!r} is not clearly a name")

    def _match(self, encoded: Any, words: str, objects: list[str]) -> Heard:
        """Whisper rates its own sentence again, with each of the nearest names in place of the words most like it."""
        if len(said := said_outright(words, objects)) > 1:
            return Heard(words, doubt=f"{words!r} names both {said[0]} and {said[1]}")
        nearest = sorted(((*substituted(words, name), name) for name in objects), reverse=True)[:_RIVALS]
        # A name that is part of the one said would be rated on the very same sentence.
        sentences = {name: text for _, text, name in nearest if text != words} | dict.fromkeys(said, words)
        own, *scores = (float(tokens.sum()) for tokens in self._rate(encoded, [words, *sentences.values()]))
        (best, name), *others = sorted(zip(scores, sentences, strict=True), reverse=True)
        if best < own - _FURTHEST:
            return Heard(words, doubt=f"{words!r} is not on the list of objects")
        if others and best - others[0][0] < _CLEAR_LEAD:
            return Heard(words, doubt=f"{words!r} could be {name} or {others[0][1]}")
        return Heard(words, name)

    def _encode(self, sound: np.ndarray) -> Any:
        features = self._processor(sound / np.abs(sound).max(), sampling_rate=RATE, return_tensors="pt").input_features
        return self._model.get_encoder()(features.to(self._model.device, self._model.dtype))

    def _transcribe(self, encoded: Any) -> str:
        """Nothing if Whisper thinks that nobody spoke, since it makes words up for noise."""
        # The token for "no speech" is the one before "no timestamps", which ends the prefix.
        if self._start(encoded).logits[0, 0].float().softmax(-1)[self._prefix[-1] - 1] > _NO_SPEECH:
            return ""
        tokens = self._model.generate(encoder_outputs=encoded, max_new_tokens=_MOST_TOKENS, **self._options)
        return self._processor.batch_decode(tokens, skip_special_tokens=True)[0].strip()

    def _start(self, encoded: Any) -> Any:
        tokens = torch.tensor([self._prefix[:-1]], device=self._model.device)
        return self._model(encoder_outputs=encoded, decoder_input_ids=tokens, use_cache=True)

    def _rate(self, encoded: Any, sentences: list[str]) -> list[torch.Tensor]:
        """For each sentence, the log probability of each token and of stopping there."""
        tokenizer, rated = self._processor.tokenizer, []
        # The cache holds the sound's keys and values, which cost far more than a sentence does.
        cache = self._start(encoded).past_key_values
        for text in sentences:
            row = [self._prefix[-1], *tokenizer.encode(f" {text}", add_special_tokens=False), tokenizer.eos_token_id]
            tokens = torch.tensor(row, device=self._model.device)
            out = self._model(encoder_outputs=encoded, decoder_input_ids=tokens[None, :-1], past_key_values=cache)
            rated.append(out.logits[0].float().log_softmax(-1).gather(1, tokens[1:, None])[:, 0])
            cache.crop(1 - len(row))
        return rated
