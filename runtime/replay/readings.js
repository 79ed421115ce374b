// Records and replays "readings": the nondeterministic values that an event workflow's `main` gets outside its steps.
// They are the time, random numbers, and which of its timers have fired.
//
// Readings are grouped by the step or wait whose result `main` was last given, so a replay that drifts is corrected at
// the next one. A group holds a list of series for each source. A series is `[first, count]`, which keeps a loop's
// record short:
//
//   clock            `first` was the time, `count` times in a row
//   random, crypto   `first` is a seed, from which `count` values were drawn
//   timers, fired    the timers with `count` numbers from `first` on were started, or fired

import { pendingReads } from "../bridge.js";
import { context, isReplayable } from "../context.js";
import { isLastQueued, queueWrite } from "./writes.js";

const START = "";
const SOURCES = ["clock", "random", "crypto", "timers"];

const groups = new Map();
/** For each source, these are the recorded series that may be read now. The next one is at the end. */
let unread = {};
/** These are the recorded series of fired timers, as `{first, count, place}`, in the order of their numbers. */
const firings = [];
let lastGiven = START;
let newGroup = null;
let lastTimer = 0;

export const isRecording = () => isReplayable && context.isReplayed;

/** `placeOf` gives the place of a step or a wait among those that are recorded. */
export function prepareReadings(texts, placeOf) {
  for (const group of texts.map((text) => JSON.parse(text))) {
    if (!groups.has(group.after)) groups.set(group.after, []);
    groups.get(group.after).push(group);
    for (const [first, count] of group.timers ?? []) lastTimer = Math.max(lastTimer, first + count - 1);
  }
  for (const [name, sameName] of groups) {
    const place = name === START ? -1 : placeOf(name), fired = sameName.flatMap((group) => group.fired ?? []);
    const total = fired.reduce((sum, [, count]) => sum + count, 1);
    let before = 1;
    for (const [first, count] of place === undefined ? [] : fired) {
      firings.push({ first, count, place: place + before / total, spacing: 1 / total });
      before += count;
    }
  }
  firings.sort((a, b) => a.first - b.first);
  noteGiven(START);
}

/** Records that `main` is getting the result of a step or a wait, which unlocks the readings that followed it. */
export function noteGiven(name) {
  lastGiven = name;
  // Code that is waiting for a read may run later than it did the first time, and still needs its readings.
  if (!pendingReads()) unread = {};
  const following = groups.get(name);
  groups.delete(name);
  for (const source of following ? SOURCES : []) {
    const series = following.flatMap((group) => group[source] ?? []).map(([first, count]) => ({ first, count, index: -1 }));
    unread[source] = series.reverse().concat(unread[source] ?? []);
  }
}

/** Gives the next recorded reading, as its series with the `index` of this reading, or undefined past the record. */
function replayed(source) {
  const series = unread[source]?.at(-1);
  if (series && ++series.index === series.count - 1) unread[source].pop();
  return series;
}

/** Gives the list of series that a new reading is added to. */
function newSeriesOf(source) {
  if (newGroup?.after !== lastGiven || !isLastQueued(newGroup)) queueWrite("readings", "", (newGroup = { after: lastGiven }));
  return (newGroup[source] ??= []);
}

/** Records a value. It extends the last series if it continues that series by `stride`. */
function record(source, value, stride) {
  const list = newSeriesOf(source), last = list.at(-1);
  if (last && value === last[0] + last[1] * stride) last[1]++;
  else list.push([value, 1]);
  return value;
}

export const readClock = (now) => replayed("clock")?.first ?? record("clock", now(), 0);

/** Gives `{first, index}`: a seed, and how many values have been drawn from it before. */
export function readRandom(source, newSeed) {
  const recorded = replayed(source);
  if (recorded) return recorded;
  const list = newSeriesOf(source);
  if (!list.length) list.push([newSeed(), 0]);
  return { first: list[0][0], index: list[0][1]++ };
}

/** Gives a timer that is being started the number that it has in the record. */
export function numberTimer() {
  const series = replayed("timers");
  return series ? series.first + series.index : record("timers", ++lastTimer, 1);
}

export const recordFiring = (timer) => void record("fired", timer, 1);

/** Gives the place at which a timer fired, or undefined if the record does not say that it did. */
export function placeOfFiring(timer) {
  let low = 0, high = firings.length;
  while (low < high) {
    const middle = (low + high) >> 1, { first, count, place, spacing } = firings[middle];
    if (timer < first) high = middle;
    else if (timer >= first + count) low = middle + 1;
    else return place + (timer - first) * spacing;
  }
}
