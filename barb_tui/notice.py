"""A notification that is safe to show at the moment when it runs out."""

from textual.notifications import Notification

_LEAST_SECONDS = 0.1


class Notice(Notification):
    """Each change of screen puts the toasts up again, with timers for the time that is left.
    If that has just passed zero, Textual's timer spins for ever and the app freezes."""

    @property
    def time_left(self) -> float:
        return max(super().time_left, _LEAST_SECONDS)

    @property
    def has_expired(self) -> bool:
        return super().time_left <= 0
