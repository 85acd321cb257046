"""From evidence to results. Everything here is pure, so a saved run can be judged again."""
