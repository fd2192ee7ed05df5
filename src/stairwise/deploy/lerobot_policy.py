"""A LeRobot checkpoint as a Policy, through LeRobot's own loader and processors."""

import copy
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np

from stairwise.data.frames import as_rgb, resize
from stairwise.data.keys import TASK
from stairwise.deploy.opened import LocalPolicy
from stairwise.errors import InputError, gist, listing
from stairwise.policy.card import CARD
from stairwise.policy.description import Description, Input, digest_of_weights
from stairwise.policy.interface import Guidance, Observation

_MODEL = "pretrained_model"
_PROCESSORS = ("policy_preprocessor.json", "policy_postprocessor.json")


def lerobot_folder(path: Path) -> Path | None:
    """The model's folder, given that folder, one step's checkpoint, or the output of `lerobot-train`."""
    places = () if (path / CARD).exists() else (path, path / _MODEL, path / "checkpoints" / "last" / _MODEL)
    return next((place for place in places if (place / "config.json").is_file()), None)


class LeRobotPolicy(LocalPolicy):
    """Its actions are those of LeRobot's own loop, in which `select_action` sees every frame.

    So a policy that needs every frame, for its history or for temporal ensembling, returns one action a call. With
    `whole` it returns a chunk that is predicted from the present frame alone, as the first of an episode is.
    """

    def __init__(
        self, folder: Path, guidance: Guidance | None = None, device: str | None = None, seed: int = 0
    ) -> None:
        self._policy, self._before, self._after = _load(folder, device, seed)
        config = self._policy.config
        # A vision-language model fits images to its own size, and leaves out the cameras that it is not given.
        self._flexible = hasattr(config, "empty_cameras")
        self._needs = Description(
            name=_name(folder),
            observation=self._inputs(),
            action_dim=config.action_feature.shape[0],
            weights=digest_of_weights(*sorted(folder.glob("*.safetensors"))),
        )
        super().__init__(self._needs, guidance)
        try:
            self._memoryless = bool(self._policy.chunk_inference_spec())
        except ValueError:
            self._memoryless = False

    def reset(self) -> None:
        for part in (self._policy, self._before, self._after):
            part.reset()

    def act(self, observation: Observation) -> np.ndarray:
        import torch
        from lerobot.policies import prepare_observation_for_inference
        from lerobot.processor import policy_output_to_transition, transition_to_policy_action

        def finished(output: Any) -> np.ndarray:
            return (
                self._after(transition_to_policy_action(policy_output_to_transition(output)))[0].float().cpu().numpy()
            )

        policy, config, device = self._policy, self._policy.config, torch.device(self._policy.config.device)
        observed = self.guidance.applied_to(observation, self._needs.cameras)
        if missing := [key for key in self._needs.observation if key not in observed]:
            raise InputError(
                f"The policy needs {listing(missing)}, but the observation has {listing(observation)}. "
                "If a camera has another name now, use --rename."
            )
        arrays = {key: self._array(observed[key], key) for key in self._needs.observation}
        with torch.inference_mode(), torch.autocast("cuda", enabled=config.use_amp and device.type == "cuda"):
            if self.whole:
                self.reset()
            batch = self._before(prepare_observation_for_inference(arrays, device, observed.get(TASK)))
            if self.whole and (self._memoryless or config.type == "act"):
                return finished(policy.predict_action_chunk(batch))
            chunk = [finished(policy.select_action(dict(batch)))]
            queued = policy.count_queued_actions() if self.whole or self._memoryless else 0
            return np.stack(chunk + [finished(policy.select_action(dict(batch))) for _ in range(queued)])

    def fork(self) -> Self:
        # LeRobot keeps an episode's state in the network's module, so all but the weights is copied.
        weights = {id(tensor): tensor for tensor in chain(self._policy.parameters(), self._policy.buffers())}
        forked = copy.copy(self)
        forked._policy, forked._before, forked._after = copy.deepcopy(
            (self._policy, self._before, self._after), weights
        )
        forked.reset()
        return forked

    def _inputs(self) -> dict[str, Input]:
        """Under the training dataset's keys, which the saved processors rename if training did."""
        config = self._policy.config
        recorded = {new: old for step in self._before.steps for old, new in getattr(step, "rename_map", {}).items()}
        cameras = set(config.image_features)
        if self._flexible:
            cameras = cameras & set(recorded) or {key for key in cameras if "empty_camera" not in key}
        return {
            recorded.get(key, key): Input.image(feature.shape[1:]) if key in cameras else Input(shape=feature.shape)
            for key, feature in config.input_features.items()
            if key in cameras or key not in config.image_features
        }

    def _array(self, value: Any, key: str) -> np.ndarray:
        needed = self._needs.observation[key]
        if needed.is_image:
            return resize(
                as_rgb(np.asarray(value)), None if self._flexible else (needed.shape[0], needed.shape[1])
            ).copy()
        array = np.array(value, np.float32, ndmin=1)
        if not np.isfinite(array).all() or not (self._flexible or array.shape == needed.shape):
            raise InputError(f"{key} must be finite numbers of shape {needed.shape}, not {array}.")
        return array


def _load(folder: Path, device: str | None, seed: int) -> tuple[Any, Any, Any]:
    """The network, and the processors that go before and after it."""
    if missing := [name for name in _PROCESSORS if not (folder / name).is_file()]:
        raise InputError(
            f"{folder}: has no {missing[0]}, which holds the policy's normalisation. Copy the whole checkpoint again, "
            "or update an old one with `python -m lerobot.processor.migrate_policy_normalization`."
        )
    if not find_spec("lerobot"):
        raise InputError(f"{folder}: is a LeRobot checkpoint. Install Stairwise in the environment of LeRobot 0.7.")
    import torch
    from lerobot.configs import PreTrainedConfig
    from lerobot.policies import get_policy_class, make_pre_post_processors
    from lerobot.utils.import_utils import register_third_party_plugins

    from stairwise.policy.devices import pick_device

    place = str(pick_device(device))
    register_third_party_plugins()
    try:
        config = PreTrainedConfig.from_pretrained(folder, cli_overrides=[f"--device={place}"])
        if (folder / "adapter_config.json").exists():
            raise ValueError("it is a PEFT adapter, which must first be merged into its base model")
        options = {}
        if config.type in ("act", "diffusion"):
            # The checkpoint has every weight, so ImageNet's need no download, and one that is missing is an error.
            config.pretrained_backbone_weights, options = None, {"strict": True}
        policy = get_policy_class(config.type).from_pretrained(folder, config=config, **options)
        overrides = {"device_processor": {"device": place}}
        before, after = make_pre_post_processors(config, str(folder), preprocessor_overrides=overrides)
    except Exception as error:  # Each kind of policy has a loader of its own, with errors of its own.
        raise InputError(
            f"{folder}: LeRobot cannot load it ({gist(error)}). Check that `lerobot-rollout` can."
        ) from None
    torch.manual_seed(seed)
    return policy, before, after


def _name(folder: Path) -> str:
    """That of the training run, if the folder is still inside one."""
    path = folder.resolve()
    path = path.parent if path.name == _MODEL else path
    return (path.parent.parent if path.parent.name == "checkpoints" and path.name.isdigit() else path).name
