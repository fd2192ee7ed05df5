"""Loading the pre-trained models that labelling stands on."""

from typing import Any

import torch

from stairwise.errors import InputError, gist, require_extra
from stairwise.policy.devices import has_bfloat16


def load_pretrained(kind: str, name: str, device: torch.device | None = None, **options: Any) -> Any:
    """One of transformers' classes, from the Hub or a folder. A model goes to `device`, in bfloat16 if that is fast."""
    require_extra("models", "Labelling", "transformers", "timm")
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if device:
        options |= {"dtype": torch.bfloat16 if has_bfloat16(device) else torch.float32, "use_safetensors": True}
    try:
        loaded = getattr(transformers, kind).from_pretrained(name, **options)
    except (OSError, ValueError) as error:
        raise InputError(
            f"The model {name} cannot be loaded ({gist(error)}). Check the name and the connection."
        ) from None
    return loaded.to(device).eval() if device else loaded
