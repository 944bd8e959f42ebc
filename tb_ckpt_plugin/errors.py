"""Every failure that a user can cause or meet. `code` is what the routes and `--json` report."""


class CheckpointError(Exception):
    """A checkpoint could not be found, read or used as asked. The message names the cause."""

    code = "unreadable"

    def __str__(self) -> str:
        # KeyError would put the message in quotes.
        return Exception.__str__(self)


class NotFound(CheckpointError, KeyError):
    code = "not_found"


class BadRequest(CheckpointError, ValueError):
    code = "bad_request"


class BadSelection(CheckpointError, IndexError):
    code = "bad_selection"


class TooLarge(CheckpointError):
    """A size or count exceeds one of `limits`."""

    code = "too_large"


class Unsupported(CheckpointError):
    """The file seems intact, but is of a kind that we do not read."""

    code = "unsupported"


class Damaged(CheckpointError):
    code = "damaged"


class Incomplete(Damaged):
    """A file is missing or ends early."""

    code = "incomplete"


class BeingWritten(CheckpointError):
    code = "being_written"


class Gone(CheckpointError):
    code = "gone"


class Changed(CheckpointError):
    """A file was replaced after its checkpoint was opened."""

    code = "changed"
