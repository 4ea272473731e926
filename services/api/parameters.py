"""Refuses a query parameter that FastAPI would pass over unseen: a mistyped one, or a repeated one."""

from collections import Counter
from typing import get_args, get_origin

from fastapi import HTTPException, Request
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Header, Path
from fastapi.routing import APIRoute


class ParameterCheck:
    """A dependency of every route. Probes and pages are left alone, since other tools add to their URLs."""

    def __init__(self) -> None:
        self._taken: dict[str, dict[str, bool]] = {}

    async def __call__(self, request: Request) -> None:
        route: APIRoute = request.scope["route"]
        if not (request.query_params and route.path.startswith("/v1/")):
            return
        if route.unique_id not in self._taken:
            self._taken[route.unique_id] = _repeatable_by_name(route)
        taken = self._taken[route.unique_id]
        for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
            if name not in taken:
                raise HTTPException(
                    422, f"{name}: there is no such parameter; this route takes {', '.join(taken)}"
                )
            if count > 1 and not taken[name]:
                raise HTTPException(422, f"{name} is given {count} times")


def _repeatable_by_name(route: APIRoute) -> dict[str, bool]:
    return {
        field.alias: any(get_origin(kind) is list for kind in get_args(field.field_info.annotation))
        for field in get_flat_params(route.dependant)
        if not isinstance(field.field_info, Header | Path)
    }
