import sys


def start() -> None:
    """Ctrl-C ends quietly even while the commands are still loading."""
    try:
        from stairwise.cli import main

        main()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    start()
