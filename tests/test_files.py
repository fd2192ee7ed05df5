import os

import pytest

from stairwise.errors import InputError
from stairwise.files import refuse_overwrite, write_text


@pytest.mark.parametrize(("name", "cause"), [(".", "is a folder"), ("pipe", "a pipe"), ("file/a/b", "not a folder")])
def test_an_output_that_cannot_be_written_is_refused_even_with_force(tmp_path, name, cause):
    (tmp_path / "file").touch()
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match=cause):
        refuse_overwrite(tmp_path / name, force=True)


def test_new_folders_and_the_longest_name_are_fine(tmp_path):
    path = tmp_path / "new" / "folders" / ("n" * 255)
    refuse_overwrite(path, force=False)
    write_text(path, "é")
    assert [found.read_bytes() for found in path.parent.iterdir()] == ["é".encode()]
