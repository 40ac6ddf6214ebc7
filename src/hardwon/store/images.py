"""The bytes of images, once for each scope and content."""

from __future__ import annotations

from hardwon.records import Step
from hardwon.store.database import Connection


class Images:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def add(self, scope: str, episode: int, step: Step) -> None:
        for image in step.images:
            self._db.execute(
                "INSERT INTO images (scope, id, data) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                *(scope, image.id, image.data),
            )
            self._db.execute(
                "INSERT INTO image_uses (episode, step, image) SELECT ?, ?, ref FROM images"
                " WHERE scope = ? AND id = ? ON CONFLICT DO NOTHING",
                *(episode, step.index, scope, image.id),
            )

    def remove(self, episode: int, step: int | None = None) -> None:
        """Take the images from a step or from all, and delete those that no other step shows."""
        only = [] if step is None else [step]
        used = self._db.execute(
            f"DELETE FROM image_uses WHERE episode = ?{' AND step = ?' * len(only)} RETURNING image",
            episode,
            *only,
        )
        self._db.execute_many(
            "DELETE FROM images WHERE ref = ? AND NOT EXISTS (SELECT 1 FROM image_uses WHERE image = ref)",
            set(used),
        )

    def data(self, scope: str, id: str) -> bytes | None:
        rows = self._db.execute("SELECT data FROM images WHERE scope = ? AND id = ?", scope, id)
        return bytes(rows[0][0]) if rows else None

    def steps(self, episode: int, start: int, stop: int) -> list[int]:
        """Those that have an image."""
        rows = self._db.execute(
            "SELECT DISTINCT step FROM image_uses WHERE episode = ? AND step >= ? AND step < ? ORDER BY step",
            *(episode, start, stop),
        )
        return [step for (step,) in rows]
