"""Serving predictions from an event loop, and swapping in new versions."""

import asyncio

from modelstow import aio


class Service:
    def __init__(self, url: str) -> None:
        self.url = url

    async def reload(self) -> None:
        """If this raises, the old model goes on serving."""
        self.model = await aio.load_frozen_model(self.url)

    async def language_of(self, code: str) -> str:
        result = await asyncio.to_thread(self.model.predict, [code])
        return str(result["language"].data()[0])
