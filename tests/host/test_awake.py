"""The launcher's deadlines do not count time in which it was stopped."""

import asyncio
import time

from legoprof.cluster.awake import AwakeLoop


def test_a_deadline_survives_a_jump_of_the_clock_and_still_passes(monkeypatch):
    async def sleep_through_a_suspension():
        deadline = asyncio.create_task(asyncio.sleep(1))
        await asyncio.sleep(0)
        real = time.monotonic
        monkeypatch.setattr(time, "monotonic", lambda: real() + 3600)
        await asyncio.sleep(0.001)
        assert not deadline.done()
        await deadline

    loop = AwakeLoop()
    loop.run_until_complete(sleep_through_a_suspension())
    assert 1 <= loop.time() < 3600
    loop.close()
