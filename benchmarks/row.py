"""One line of the benchmark's results."""


def row(name, ours, peer, unit, target, *, lower_is_better=False, **details):
    """A ratio above 1 means that Stairwise is ahead."""
    ratio = peer / ours if lower_is_better else ours / peer
    return {"name": name, "ours": ours, "peer": peer, "unit": unit, "ratio": ratio, "target": target, **details}
