"""The object's name, from what was said at the start of a video."""

import inspect
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import av
import numpy as np
import torch
from torch.nn.functional import gelu, pad

from stairwise.data.video import Video
from stairwise.errors import InputError
from stairwise.label.models import load_pretrained
from stairwise.label.names import bare_name, plain, said_outright, substituted

RATE, SECONDS = 16_000, 10
_PADDING, _THIN = 2, 3
"""Seconds of padding that are encoded with the sound, and one in how many steps of the rest are kept."""

_SILENCE = 0.001
_NO_SPEECH = 0.5
_MOST_TOKENS, _LONGEST_PROMPT = 32, 200
_RIVALS = 6
_CLEAR_LEAD = 1.1
"""In nats: the best name must be three times as likely as the next."""

_FURTHEST = 2.0
"""In nats: how much less likely than Whisper's own words a listed name may be."""

_SURE = 0.2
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
        """What was said and, if it leaves no doubt, the name: one of `objects`, or with no list the words."""
        sound = np.nan_to_num(sound[: RATE * SECONDS], posinf=0, neginf=0)
        if np.abs(sound).max(initial=0) < _SILENCE:
            return Heard("", doubt="its sound is silent")
        clip = _Clip(self._model, self._encode(sound), self._prompt(objects) + self._prefix)
        tokens, sure = clip.transcribe() if clip.no_speech < _NO_SPEECH else ([], 0)
        if not plain(words := self._processor.tokenizer.decode(tokens, skip_special_tokens=True).strip()):
            return Heard("", doubt="no words were heard")
        if objects:
            return self._match(clip, words, list(dict.fromkeys(objects)))
        if (name := bare_name(words)) and sure >= _SURE:
            return Heard(words, name)
        return Heard(words, doubt=f"{words!r} is not clearly a name")

    def _match(self, clip: "_Clip", words: str, objects: list[str]) -> Heard:
        """Whisper rates its own sentence again, with each of the nearest names in place of the words most like it."""
        if len(said := said_outright(words, objects)) > 1:
            return Heard(words, doubt=f"{words!r} names both {said[0]} and {said[1]}")
        nearest = sorted(((*substituted(words, name), name) for name in objects), reverse=True)[:_RIVALS]
        # A name that is part of the one said would be rated on the very same sentence.
        sentences = {name: text for _, text, name in nearest if text != words} | dict.fromkeys(said, words)
        encode = self._processor.tokenizer.encode
        own, *scores = clip.rate(
            [encode(f" {text}", add_special_tokens=False) for text in (words, *sentences.values())]
        )
        (best, name), *others = sorted(zip(scores, sentences, strict=True), reverse=True)
        if best < own - _FURTHEST:
            return Heard(words, doubt=f"{words!r} is not on the list of objects")
        if others and best - others[0][0] < _CLEAR_LEAD:
            return Heard(words, doubt=f"{words!r} could be {name} or {others[0][1]}")
        return Heard(words, name)

    def _prompt(self, objects: Sequence[str]) -> list[int]:
        """The list as words said earlier, which makes Whisper expect them. Nothing if it is too long."""
        tokens = self._processor.tokenizer.get_prompt_ids(", ".join(map(plain, objects)) + ".", None)
        return list(tokens) if objects and len(tokens) <= _LONGEST_PROMPT else []

    def _encode(self, sound: np.ndarray) -> torch.Tensor:
        """Whisper's encoder, which insists on 30 seconds, run layer by layer on no more than it needs."""
        length = (math.ceil(len(sound) / RATE) + _PADDING) * RATE
        options = {"sampling_rate": RATE, "max_length": length, "return_tensors": "pt"}
        features = self._processor.feature_extractor(sound / np.abs(sound).max(), **options).input_features
        encoder = self._model.get_encoder()
        hidden = gelu(encoder.conv2(gelu(encoder.conv1(features.to(self._model.device, self._model.dtype))))).mT
        hidden = hidden + encoder.embed_positions.weight[: hidden.shape[1]]
        for layer in encoder.layers:
            hidden = layer(hidden, None)
        return torch.cat([encoder.layer_norm(hidden), self._padding[:, hidden.shape[1] :: _THIN]], 1)

    @cached_property
    def _padding(self) -> torch.Tensor:
        """The encoder's output for the rest of the 30 seconds. Without it, the decoder repeats itself."""
        hum = np.sin(np.arange(RATE, dtype=np.float32) / 10) / 10
        features = self._processor.feature_extractor(hum, sampling_rate=RATE, return_tensors="pt").input_features
        return self._model.get_encoder()(features.to(self._model.device, self._model.dtype)).last_hidden_state


class _Clip:
    """Whisper's decoder on one sound. Its cache keeps the sound's keys and values, which cost more than any sentence.

    Attributes:
        no_speech: the probability that nobody spoke. Whisper makes words up for noise.
    """

    def __init__(self, model: Any, encoded: torch.Tensor, prefix: list[int]) -> None:
        self._model, self._encoded, self._prefix = model, encoded, prefix
        self._cache: Any = None
        # LeRobot holds transformers at a release that has the longer name, and that ignores the shorter.
        self._cache_name = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
        self._end: int = model.config.eos_token_id
        start = self._next(prefix)
        # The token for "no speech" is the one before "no timestamps", which ends the prefix.
        self.no_speech = float(start[prefix.index(model.config.decoder_start_token_id), prefix[-1] - 1].exp())
        self._first = start[-1]

    def transcribe(self) -> tuple[list[int], float]:
        """The likeliest token at each step, and the least of their probabilities."""
        tokens, least, odds = [], 1.0, self._first.clone()
        odds[self._model.generation_config.begin_suppress_tokens or []] = -math.inf
        for _ in range(_MOST_TOKENS):
            odds[self._model.generation_config.suppress_tokens or []] = -math.inf
            if (token := int(odds[: self._end + 1].argmax())) == self._end:
                break
            tokens.append(token)
            least = min(least, float(odds[token].exp()))
            odds = self._next([token])[0]
        return tokens, least

    def rate(self, sentences: list[list[int]]) -> list[float]:
        """Each sentence's log probability, from one pass in which each sees only the prefix and itself."""
        lengths, known = [len(tokens) for tokens in sentences], len(self._prefix)
        if extra := self._cache.get_seq_length() - known:
            self._cache.crop(-extra)
        owner = torch.arange(len(lengths)).repeat_interleave(torch.tensor(lengths))
        hidden = ~(owner[:, None] == owner).tril()
        mask = pad(hidden * torch.finfo(self._model.dtype).min, (known, 0))[None, None].to(self._encoded)
        places = torch.cat([known + torch.arange(n) for n in lengths])[None].to(self._model.device)
        packed = [token for tokens in sentences for token in tokens]
        odds = self._next(packed, decoder_attention_mask=mask, decoder_position_ids=places).split(lengths)
        return [
            float(self._first[tokens[0]] + rows[range(len(tokens)), [*tokens[1:], self._end]].sum())
            for tokens, rows in zip(sentences, odds, strict=True)
        ]

    def _next(self, tokens: list[int], **layout: torch.Tensor) -> torch.Tensor:
        """(tokens, vocabulary): the log probability of what follows each."""
        ids = torch.tensor([tokens], device=self._model.device)
        given = layout | {self._cache_name: self._cache}
        out = self._model(encoder_outputs=(self._encoded,), decoder_input_ids=ids, use_cache=True, **given)
        self._cache = out[self._cache_name]
        return out.logits[0].float().log_softmax(-1).cpu()
