from benchmarks import crashes


def test_a_killed_command_loses_nothing_and_carries_on(tmp_path):
    assert sum(crashes.main(tmp_path, times=2).values()) > 0
