"""The one way in which stamping gives up."""


class Doubt(Exception):
    """Why a result cannot be vouched for, and so has to run again."""
