"""The two ways in which a job ends early."""


class PlaqueError(Exception):
    """Bad input. The message is for the user: it names the file, the cause and the remedy."""


class Cancelled(Exception):
    """The user stopped the job."""
