"""What `--resume` may keep from the runs before: a result holds only while all that shaped it is unchanged."""

from repromatrix.run.resume.earlier import EarlierResults, ResultKey, earlier_results
from repromatrix.run.resume.stamps import Stamps

__all__ = ["EarlierResults", "ResultKey", "Stamps", "earlier_results"]
