"""The route that searches the recent documents of a text stream."""

from functools import partial
from typing import Annotated

from cachetools import LRUCache
from fastapi import FastAPI, HTTPException, Query, Request, Response
from pydantic import BaseModel, Field

from d3cas.text.search import Searcher

from ..common.replies import Hit
from ..common.state.past import Past
from .cache import SnapshotCache
from .desk import Desk
from .held import soon
from .questions import OfGroup
from .reads import CACHED, MISSING, answer_with
from .rendered import Rendered
from .view import View

MAX_QUERY, MAX_HITS = 2_000, 100
_HELD_DOCUMENTS, _HELD_GROUPS = 1_000_000, 64


class Search(OfGroup, frozen=True):
    q: str = Field(
        min_length=1, max_length=MAX_QUERY, description="Some words, or a text to find the like of."
    )
    limit: int = Field(10, ge=1, le=MAX_HITS)


class Hits(BaseModel):
    version: int = Field(description="Of the snapshot that the topics are from.")
    documents: int = Field(description="How many were searched.")
    hits: list[Hit]


def add_search(app: FastAPI, cache: SnapshotCache, past: Past) -> None:
    desk = Desk()
    searchers: LRUCache[str, tuple[Searcher, float]] = LRUCache(1, lambda held: held[1])

    def find(question: Search, view: View) -> Rendered:
        snapshot = view.snapshot
        searcher = searchers[view.group][0] if view.group in searchers else Searcher()
        contents, segments = past.of(view.group).documents(searcher.segments)
        searchers[view.group] = searcher, min(max(contents.documents / _HELD_DOCUMENTS, 1 / _HELD_GROUPS), 1)
        searcher.follow(contents, segments)
        found = searcher.search(question.q, question.limit, snapshot)
        topics = snapshot.assign_texts([hit.text for hit in found])[0].tolist()
        hits = [
            Hit(hit.number, hit.id, hit.time, hit.score, hit.text, topic)
            for hit, topic in zip(found, topics, strict=True)
        ]
        answer = {"version": snapshot.version, "documents": contents.documents, "hits": hits}
        return Rendered.of(answer)

    @app.get(
        "/v1/search",
        response_model=Hits,
        responses=CACHED | MISSING,
        tags=["text"],
    )
    async def search(request: Request, question: Annotated[Search, Query()]) -> Response:
        """The recent documents that are most like `q` by tf-idf cosine, best first."""
        view = await soon(cache.current, question.group)
        if view.snapshot.parameters.mode != "text":
            raise HTTPException(404, "only a stream of texts can be searched: start d3cas with --text")
        key = (question, view.key, cache.status.serial)  # any commit may add documents
        return answer_with(cache, await desk.answer(key, partial(find, question, view)), request)
