"""What `whatif` and the report say of a recording, before it is put into any format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from legoprof.pages import culprits
from legoprof.pages.predict import Prediction, Predictor
from legoprof.pages.recording import ASSOCIATIVE, CLASSES, OPTIMAL, Cache, Job, Replay

CURVE = tuple(range(5, 101, 5))  # percent of the footprint
TOLERABLE = 1.1
_OBJECTS = 5
_WINDOWS = 100
_WORTH_SAYING = 0.02  # of the run's time


@dataclass(frozen=True)
class Saving:
    """What one change would take off the recorded run."""

    what: str
    misses: int
    share: float  # of its time


def curve(predictor: Predictor, shares: Sequence[float] = CURVE) -> list[Prediction]:
    own = predictor.cache
    return predictor.predict(
        [own._replace(size=predictor.sized(predictor.footprint * share / 100, own.ways))
         for share in shares], [predictor.link_delay])


def knee(points: Sequence[Prediction]) -> Prediction | None:
    """The point furthest below the straight line from the first to the last."""
    first, last = points[0], points[-1]
    if len(points) < 3 or first.slowdown < TOLERABLE * last.slowdown:
        return None
    slope = (last.slowdown - first.slowdown) / (last.local - first.local)
    best = max(points[1:], key=lambda each: first.slowdown + slope * (each.local - first.local)
               - each.slowdown)
    return None if best is last else best


def enough(predictor: Predictor, points: Sequence[Prediction]) -> Prediction | None:
    """The smallest cache from which on the slowdown is tolerable."""
    if points[-1].slowdown > TOLERABLE:
        points = curve(predictor, (110, 125, 150, 200))
    return next((each for at, each in enumerate(points)
                 if all(later.slowdown <= TOLERABLE for later in points[at:])), None)


def own_replay(predictor: Predictor) -> Replay:
    return predictor.replays([Job(predictor.cache, True,
                                  predictor.recording.ticks // _WINDOWS + 1)])[0]


def causes(predictor: Predictor) -> tuple[int, int, int]:
    """The run's cold, capacity and conflict misses. The last two share a replay's error."""
    cold, capacity, conflict = own_replay(predictor).causes
    later = max(round(predictor.boot.value("pcache", "misses", "nr")) - cold, 0)
    conflict = round(later * conflict / max(capacity + conflict, 1))
    return cold, later - conflict, conflict


def _saving(predictor: Predictor, own: Replay, what: str, other: Replay) -> Saving:
    before, after = (predictor.run_time(each, predictor.link_delay) for each in (own, other))
    return Saving(what, own.misses - other.misses, (before - after) / before)


def kept_local(predictor: Predictor, own: Replay) -> list[Saving]:
    """For each of the objects with most misses, if it were in memory beside the pcache."""
    # An allocator's own records lie on all its pages, and are no object to keep.
    found = [item for item in culprits.ranked(predictor.folder, predictor.recording.objects).items()
             if not item[0].startswith("[other")][:_OBJECTS]
    return [_saving(predictor, own, name, replay) for (name, _), replay in zip(
        found, predictor.replays([Job(predictor.cache, keep_local=tuple(named.numbers))
                                  for _, named in found]))]


def other_caches(predictor: Predictor, own: Replay) -> list[Saving]:
    """Of the same size: with each other policy, and with the two that cannot be booted."""
    policies = [policy for policy in (*predictor.recording.policies, ASSOCIATIVE, OPTIMAL)
                if policy != predictor.cache.policy]
    return [_saving(predictor, own, each.cache.policy, each.replay) for each in predictor.predict(
        [predictor.cache._replace(policy=policy) for policy in policies], [predictor.link_delay])]


def best_help(objects: Sequence[Saving], caches: Sequence[Saving]) -> str | None:
    options = [*((each.share, f"Keeping {each.what} local") for each in objects),
               *((each.share, f"The policy {each.what}") for each in caches
                 if each.what not in (ASSOCIATIVE, OPTIMAL))]
    share, what = max(options, default=(0, ""))
    return f"{what} would save {share:.0%} of the time." if share >= _WORTH_SAYING else None


def caveats(predictor: Predictor, caches: Sequence[Cache]) -> Iterator[str]:
    if predictor.overlap > 1:
        yield (f"{predictor.overlap:.1f} threads were active at once. They can interleave in "
               "many orders, so a run time may be off by its `doubt`.")
    if switches := ", ".join(predictor.unmodelled()):
        yield (f"The run had {switches}, which a replay has no model of. These are predictions "
               "for the default; `legoprof sweep --set` boots the rest.")
    if any(cache.sets % CLASSES for cache in caches):
        yield (f"A replay is exact where the sets are a multiple of {CLASSES}. For other sizes it "
               "may count too few misses.")
