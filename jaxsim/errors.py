"""The one exception that stands for a user's mistake."""


class InputError(ValueError):
    """A file, option or model that cannot be used.

    The message names the file, the place and the remedy. The command line prints it and exits
    with status 2.
    """
