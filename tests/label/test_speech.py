import numpy as np
import pytest
import torch

from benchmarks.cues import RATE, VOICES, room_noise, speak, write_video
from benchmarks.names import BUTTONS, clatter
from stairwise.data.video import Video
from stairwise.errors import InputError
from stairwise.label.speech import SECONDS, Listener, _Clip, read_sound

MODEL, CPU = "openai/whisper-tiny", torch.device("cpu")
TEXTS = ("yellow button", "pick up the green button", "the red button and the blue button", "this is the hammer")
FRAMES = [np.zeros((32, 32, 3), np.uint8)] * 5


@pytest.fixture(scope="module")
def listener(device):
    return Listener(MODEL, "en", torch.device(device))


@pytest.fixture(scope="module")
def spoken():
    return dict(zip(TEXTS, speak(TEXTS, 0, VOICES[:1]), strict=True))


def test_a_name_is_heard_in_a_video(listener, spoken, tmp_path):
    sound = 0.002 * room_noise(14 * RATE, np.random.default_rng(0))
    sound[RATE:][: len(spoken["yellow button"])] += spoken["yellow button"]
    write_video(tmp_path / "a.mp4", FRAMES, 10, sound)
    read = read_sound(Video(tmp_path / "a.mp4"))
    assert len(read) == SECONDS * RATE
    assert listener.hear(read, BUTTONS).name == "yellow button"


def test_a_name_is_spelt_as_the_list_has_it(listener, spoken):
    heard = listener.hear(spoken["pick up the green button"], ["button", "Green_Button", "red_button"])
    assert (heard.name, heard.doubt) == ("Green_Button", "")


def test_with_no_list_the_words_are_the_name(listener, spoken):
    assert listener.hear(spoken["pick up the green button"]).name == "green button"


@pytest.mark.parametrize(("text", "doubt"), [(TEXTS[2], "names both"), (TEXTS[3], "not on the list")])
def test_doubtful_words_are_flagged(listener, spoken, text, doubt):
    heard = listener.hear(spoken[text], BUTTONS)
    assert not heard.name
    assert doubt in heard.doubt


def test_silence_and_noise_are_flagged(listener, tmp_path):
    write_video(tmp_path / "mute.mp4", FRAMES, 10, None)
    assert read_sound(Video(tmp_path / "mute.mp4")) is None
    for sound in (np.zeros(0, np.float32), np.zeros(RATE, np.float32), clatter(np.random.default_rng(0))):
        for objects in (BUTTONS, ()):
            heard = listener.hear(sound, objects)
            assert heard.doubt
            assert not heard.name


@torch.inference_mode()
def test_sentences_rated_together_score_as_transformers_scores_each(listener, spoken):
    model, prefix, encoded = listener._model, listener._prefix, listener._encode(spoken["yellow button"])
    sentences = [listener._processor.tokenizer.encode(f" {text}", add_special_tokens=False) for text in TEXTS[:3]]
    clip = _Clip(model, encoded, prefix)
    clip.transcribe()
    for tokens, score in zip(sentences, clip.rate(sentences), strict=True):
        given = torch.tensor([prefix + tokens], device=model.device)
        logits = model(encoder_outputs=(encoded,), decoder_input_ids=given).logits[0].float().cpu()
        wanted = torch.tensor([*tokens, model.config.eos_token_id])
        loss = torch.nn.functional.cross_entropy(logits[len(prefix) - 1 :], wanted, reduction="sum")
        assert score == pytest.approx(-float(loss), rel=0.02, abs=0.1)


def test_a_wrong_model_or_language_is_refused(tmp_path):
    with pytest.raises(InputError, match="no language 'xx'"):
        Listener(MODEL, "xx", CPU)
    with pytest.raises(InputError, match="cannot be loaded"):
        Listener(str(tmp_path), "en", CPU)
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(InputError, match="not Whisper"):
        Listener(str(tmp_path), "en", CPU)
