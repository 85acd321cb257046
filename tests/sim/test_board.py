from releasecheck.sim import SimulatedBoard


def test_two_healthy_boards_have_the_same_kernel_log():
    with SimulatedBoard() as first, SimulatedBoard() as second:
        assert b"Initialized amdxdna" in first.kernel_log.read_bytes()
        assert first.kernel_log.read_bytes() == second.kernel_log.read_bytes()
