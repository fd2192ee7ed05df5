"""Opening the pages that the given files allow, and serving them."""

from contextlib import ExitStack
from pathlib import Path

from stairwise.access import check_address
from stairwise.errors import InputError, require_extra
from stairwise.station.page import Page
from stairwise.station.runner import Runner


def serve_station(
    *,
    plan: Path | None = None,
    dataset: Path | None = None,
    by_hand: bool = False,
    first_episode: int | None = None,
    labels: Path | None = None,
    device: str | None = None,
    schedule: Path | None = None,
    trials: Path | None = None,
    runner: Runner | None = None,
    second_person: bool = False,
    host: str = "127.0.0.1",
    port: int = 8420,
    token: str | None = None,
) -> None:
    """Serve until Ctrl-C. A plan gives the Collect page, a dataset the Label page, and a schedule the Trials page.

    Args:
        by_hand: count demonstrations by taps, even if the dataset is one that could be followed.
        first_episode: the number of the episode that starts the plan. By default, the next to be recorded.
        labels: the labels folder, if it is not the dataset's own.
        trials: the table to write.
        runner: starts and stops the policies. Without one, a person does, by a code letter.
        second_person: show no letter, and print each policy's name for someone other than the judge.
        port: 0 takes any that is free.
    """
    require_extra("robot", "The station", "fastapi", "uvicorn")
    check_address(host, token)
    if not (plan or dataset or labels or schedule):
        raise InputError("Give --plan to collect, --dataset to label, or --schedule and --trials to run trials.")
    if bool(schedule) != bool(trials):
        raise InputError("Trials need both a --schedule to run and the name of a --trials file to write.")
    from stairwise.station.server import listen, serve

    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port))
        pages: dict[str, Page] = {}
        if plan:
            from stairwise.station.collect import Collect

            pages["collect"] = stack.enter_context(Collect(plan, dataset, by_hand, first_episode))
        if source := dataset or labels:
            from stairwise.station.label import Label

            pages["label"] = label = stack.enter_context(Label(source, labels, device))
            if not plan:  # With a plan, the recordings may be yet to come.
                label.check()
        if schedule and trials:
            from stairwise.station.trials import Trials

            pages["trials"] = stack.enter_context(Trials(schedule, trials, runner, second_person))
        serve(pages, listener, host, token)
