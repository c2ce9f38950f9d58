"""One thread for all the models, so that one picture is decoded and judged at a time."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_Result = TypeVar("_Result")


class Worker(ThreadPoolExecutor):
    def __init__(self) -> None:
        super().__init__(1, "models")

    async def run(self, work: Callable[[], _Result]) -> _Result:
        return await asyncio.wrap_future(self.submit(work))
