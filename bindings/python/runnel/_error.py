"""The exception for whatever the library refuses."""

from __future__ import annotations

# In the order of rn_status.
STATUSES = (
    "ok",
    "invalid_argument",
    "not_found",
    "out_of_memory",
    "io_error",
    "bad_file",
    "unsupported",
    "limit_exceeded",
    "unavailable",
    "device_error",
    "internal",
    "cancelled",
    "deadline_exceeded",
)


class Error(Exception):
    """A failure. `status` is its kind: "not_found" for RN_NOT_FOUND, and so on."""

    __module__ = "runnel"

    def __init__(self, message: str, status: int | str = "invalid_argument") -> None:
        super().__init__(message)
        self.status = STATUSES[status] if isinstance(status, int) else status
