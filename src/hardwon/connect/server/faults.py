"""Every fault as a status and one line that names its cause."""

from __future__ import annotations

from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from hardwon.connect.server.access import ForbiddenError
from hardwon.connect.server.guard import error_body
from hardwon.connect.server.schemas import Answer
from hardwon.errors import HardwonError, InvalidInputError, NotFoundError

_STATUSES = (
    (InvalidInputError, 422, "invalid_input"),
    (NotFoundError, 404, "not_found"),
    (ForbiddenError, 403, "forbidden"),
    (HardwonError, 503, "unavailable"),
)
_LOST = "nothing is served at this path: /openapi.json lists the API, and /v1/ needs --upstream"


def status_of(error: HardwonError) -> tuple[int, str]:
    """Its HTTP status, and its kind."""
    return next((status, kind) for cls, status, kind in _STATUSES if isinstance(error, cls))


def handle_faults(app: FastAPI) -> None:
    @app.exception_handler(HardwonError)
    async def ours(request: Request, error: HardwonError) -> Answer:
        status, kind = status_of(error)
        return Answer(error_body(kind, str(error)), status)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Answer:
        # Without the values, which may be long or secret.
        causes = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:3]]
        if isinstance(error.body, bytes):
            causes = ["the body must be JSON: send it with 'Content-Type: application/json'"]
        return Answer(error_body("invalid_input", "; ".join(causes)), 422)

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Answer:
        message = _LOST if error.status_code == 404 else error.detail
        return Answer(
            error_body(HTTPStatus(error.status_code).name.lower(), message), error.status_code, error.headers
        )
