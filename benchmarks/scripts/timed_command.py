"""`timed_command.py MODULE:FUNCTION FILE ARGUMENT...`: run `stairwise`, and write its seconds in that function."""

import sys
import time
from importlib import import_module
from pathlib import Path

from stairwise.cli import main

if __name__ == "__main__":
    (module, name), file = sys.argv.pop(1).split(":"), Path(sys.argv.pop(1))
    function = getattr(import_module(module), name)

    def timed(*arguments, **options):
        began = time.perf_counter()
        result = function(*arguments, **options)
        file.write_text(str(time.perf_counter() - began))
        return result

    setattr(import_module(module), name, timed)
    main()
