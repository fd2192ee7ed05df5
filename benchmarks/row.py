"""One line of the benchmark's results."""


def row(name, ours, peer, unit, target, *, lower_is_better=False, **details):
    """The target is for the ratio, which is above 1 if Stairwise is ahead."""
    ratio = peer / ours if lower_is_better else ours / peer
    aim = {"ratio": ratio, "aim": f"ratio {target:g}", "met": bool(ratio >= target)}
    return figure(name, ours, unit, target, peer=peer) | aim | details


def figure(name, ours, unit, target, *, peer=None, lower_is_better=False, **details):
    """The target is for our own figure."""
    met = ours <= target if lower_is_better else ours >= target
    aim = {"target": target, "aim": f"at {'most' if lower_is_better else 'least'} {target:.3g}", "met": bool(met)}
    return {"name": name, "ours": ours, "peer": peer, "unit": unit, "ratio": None} | aim | details


def shown(value):
    return "-" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
