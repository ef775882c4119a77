from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("naive")

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture
def penguins():
    """The features, with text columns and gaps, and the species."""
    frame = pd.read_csv(Path(__file__).parents[1] / "examples" / "data" / "penguins.csv")
    return frame.drop(columns="species"), frame["species"]
