"""The base class of errors that users can correct."""


class UserError(Exception):
    """An error that the user can correct. The command and JupyterLab show its message without a traceback."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]
