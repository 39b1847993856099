"""Where the repository's own files are."""

from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
SAMPLES_FOLDER = REPOSITORY / "tests" / "samples"
SIMULATED = REPOSITORY / "tests" / "support" / "simulated"
