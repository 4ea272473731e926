"""Plain sentences that explain a snapshot which might surprise."""

from .snapshot import Snapshot

NO_POINTS = "No points have arrived yet."


def notes_on(snapshot: Snapshot, weight_seen: float, weight_waiting: float, are_late: bool) -> list[str]:
    notes = [] if snapshot.clusters else [_why_no_clusters(snapshot, weight_seen - weight_waiting)]
    if snapshot.noise.evicted_weight > 0:
        notes.append(
            f"The bag is full at {snapshot.parameters.max_micro_clusters:,} micro-clusters, so a weight of "
            f"{snapshot.noise.evicted_weight:,.0f} was evicted and counts as noise. "
            "Raise max_micro_clusters or eps to keep it."
        )
    if weight_waiting > 0:
        notes.append(f"A weight of {weight_waiting:,.0f} is stamped ahead of the clock and waits for it.")
    if are_late:
        notes.append(
            "The newest points are stamped so far behind the clock that they have already faded away. "
            "Either they are old, or a run of wrong timestamps moved the clock ahead."
        )
    return notes


def _why_no_clusters(snapshot: Snapshot, weight_taken: float) -> str:
    chosen, held = snapshot.parameters, snapshot.noise.weight
    if snapshot.points_seen == 0:
        return NO_POINTS
    if chosen.half_life is not None and held < weight_taken / 2 and held < 50 * chosen.min_weight:
        return (
            f"No clusters, because of fading: with a half-life of {chosen.half_life:,.0f} s, a weight of "
            f"only {held:,.1f} is left from {snapshot.points_seen:,} points. A longer half-life keeps more."
        )
    if held < chosen.min_weight:
        return f"No clusters yet: one needs a weight of {chosen.min_weight:,.4g}, and there is {held:,.4g}."
    if chosen.eps is not None:
        return f"No clusters: no place has a weight of {chosen.min_weight:,.4g} within eps ({chosen.eps:g})."
    return "No clusters: no place is clearly denser than its surroundings."
