// Whether a replay would bring a new sandbox to where this one is. Only then is this one kept while its run is parked.

export let isLikeAReplay = true;

/** Notes something that a replay would leave out, or would do again and could have another answer to. */
export const departFromReplay = () => void (isLikeAReplay = false);
