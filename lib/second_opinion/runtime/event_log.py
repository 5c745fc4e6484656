"""The events that a notebook's kernel sends to the command: steps, report rows, files and verdicts."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Event = dict[str, Any]


@dataclass(frozen=True)
class EventLog:
    """An append-only JSON Lines file. With `path=None`, events are discarded."""

    path: Path | str | None = None

    def append(self, kind: str, **fields: Any) -> None:
        """Append an event. `fields` must be JSON-serializable."""
        if self.path:
            with Path(self.path).open("a", encoding="utf-8") as file:
                print(json.dumps({"kind": kind, **fields}), file=file)

    def read(self, *kinds: str) -> list[Event]:
        """Return the events of the given `kinds`, or all events if none is given, in order."""
        if not self.path or not Path(self.path).is_file():
            return []
        events = map(json.loads, Path(self.path).read_text("utf-8").splitlines())
        return [event for event in events if not kinds or event["kind"] in kinds]
