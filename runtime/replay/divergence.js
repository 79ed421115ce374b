// Tracks whether this sandbox has diverged from what a replay of its journal would produce.
//
// A parked run's sandbox is kept in memory, to spare the next wake a replay, only if it has not. Otherwise the run
// would behave differently depending on whether the sandbox had been kept.

export let matchesReplay = true;

/** Records that the code did something which a replay would skip, or would repeat and could get another answer to. */
export const departFromReplay = () => void (matchesReplay = false);
