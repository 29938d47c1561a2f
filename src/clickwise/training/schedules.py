"""Learning-rate schedules, as factors of `train.lr`."""

WARM_UP_STEPS = 20


def planned(step: int, share_done: float) -> float:
    """A short warm-up, then constant, then a linear decay to zero over the second half of the plan."""
    return min((step + 1) / WARM_UP_STEPS, 1.0, 2 * (1 - share_done))


def plateau(setbacks: int) -> float:
    """The BARS schedule: divided by ten after each check that did not improve."""
    return max(0.1**setbacks, 1e-3)
