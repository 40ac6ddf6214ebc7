"""Named values that describe the store as a whole."""

from __future__ import annotations

from hardwon.store.database import Connection


class Meta:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def get(self, name: str) -> str | None:
        rows = self._db.execute("SELECT value FROM meta WHERE name = ?", name)
        return str(rows[0][0]) if rows else None

    def check(self, name: str) -> str | None:
        """As `get`, for a value that every search asks for."""
        rows = self._db.check("SELECT value FROM meta WHERE name = ?", name)
        return str(rows[0][0]) if rows else None

    def under(self, prefix: str) -> dict[str, str]:
        """By the rest of their names."""
        rows = self._db.execute("SELECT name, value FROM meta WHERE name LIKE ?", f"{prefix}%")
        return {name.removeprefix(prefix): value for name, value in rows}

    def set(self, name: str, value: str) -> None:
        self._db.execute(
            "INSERT INTO meta (name, value) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = ?",
            *(name, value, value),
        )

    def clear(self, name: str, value: str) -> None:
        """Remove it, if it still has this value."""
        self._db.execute("DELETE FROM meta WHERE name = ? AND value = ?", name, value)

    def revision(self) -> int:
        """Rises whenever what advisors may cache has changed, in any process."""
        return int(self.get("revision") or 0)

    def revise(self) -> None:
        self._db.execute(
            "INSERT INTO meta (name, value) VALUES ('revision', '1')"
            " ON CONFLICT (name) DO UPDATE SET value = CAST(CAST(meta.value AS BIGINT) + 1 AS TEXT)"
        )
