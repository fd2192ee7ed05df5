"""Stock SAM 2.1 on every frame, as transformers streams it: `MODEL VIDEO START STOP X Y [CACHE]`.

Prints each frame's box, in fractions of the image, and its seconds. With a cache it resumes where it was stopped.
"""

import json
import sys
import time
from pathlib import Path

import torch
from transformers import Sam2VideoModel, Sam2VideoProcessor

from stairwise.data.boxes import boxes_of_masks
from stairwise.data.video import Video
from stairwise.files import atomic
from stairwise.policy.devices import has_bfloat16, pick_device


def main(name, video, start, stop, x, y, cache=None):
    device = pick_device()
    dtype = torch.bfloat16 if has_bfloat16(device) else torch.float32
    model = Sam2VideoModel.from_pretrained(name, dtype=dtype).to(device).eval()
    processor = Sam2VideoProcessor.from_pretrained(name)
    session = processor.init_video_session(inference_device=device, dtype=dtype)
    found = {"boxes": [], "seconds": []}
    if cache and Path(cache).exists():
        found, outputs = torch.load(cache, map_location=device)
        session.output_dict_per_obj[session.obj_id_to_idx(0)] = outputs
    done, start, stop = len(found["boxes"]), int(start), int(stop)
    for step, image in enumerate(Video(Path(video)).read(start + done, stop) if start + done < stop else (), done):
        began, size = time.perf_counter(), image.shape[:2]
        if step == 0:
            click = {"input_points": [[[[float(x), float(y)]]]], "input_labels": [[[1]]]}
            processor.add_inputs_to_inference_session(session, 0, 0, original_size=size, **click)
        pixels = processor(images=image, device=device, return_tensors="pt").pixel_values[0]
        logits = model(session, frame_idx=step, frame=pixels).pred_masks
        mask = processor.post_process_masks([logits], [size])[0][0]
        found["boxes"].append(boxes_of_masks(mask.cpu().numpy())[0].tolist())
        found["seconds"].append(time.perf_counter() - began)
        if cache:
            with atomic(Path(cache)) as scratch:
                torch.save((found, still_needed(session, step, model.config)), scratch)
    print(json.dumps(found))


def still_needed(session, step, config):
    """Drop all that the model will not look at again, which changes none of its results."""
    session.processed_frames.clear()
    outputs = session.output_dict_per_obj[0]
    recent = outputs["non_cond_frame_outputs"]
    recent.pop(step - config.max_object_pointers_in_encoder, None)
    recent.get(step, {}).pop("high_res_masks", None)
    if (old := step - config.num_maskmem) in recent:
        recent[old] = {"object_pointer": recent[old]["object_pointer"]}
    return outputs


if __name__ == "__main__":
    main(*sys.argv[1:])
