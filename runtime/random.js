// Random values. An event workflow's `main` draws them from a recorded seed, so that a replay gets the same ones.

import { compute } from "./bridge.js";
import { isRecording, readRandom } from "./replay/readings.js";

const SEED_BYTES = 32;

const newSeed = () => compute("randomHex", SEED_BYTES);

/** Gives `count` bytes that are fit for secrets, as hexadecimal text. */
export function randomHex(count) {
  if (!isRecording()) return compute("randomHex", count);
  const { first, index } = readRandom("crypto", newSeed);
  return compute("seededHex", `${first} ${index}`, count);
}

export function randomUUID() {
  const hex = randomHex(16), variant = "89ab"[parseInt(hex[16], 16) % 4];
  return [hex.slice(0, 8), hex.slice(8, 12), `4${hex.slice(13, 16)}`, variant + hex.slice(17, 20), hex.slice(20)].join("-");
}

/** Makes `Math.random` replayable. It uses Marsaglia's xorshift128, since a host call for each number is too slow. */
export function recordMathRandom() {
  const live = Math.random;
  let state;
  function nextWord() {
    const mixed = state[0] ^ (state[0] << 11), last = state[3];
    state.copyWithin(0, 1)[3] = last ^ (last >>> 19) ^ mixed ^ (mixed >>> 8);
    return state[3];
  }
  Math.random = function random() {
    if (!isRecording()) return live();
    const { first, index } = readRandom("random", newSeed);
    if (index === 0) state = new Uint32Array(Uint8Array.fromHex(first).buffer, 0, 4);
    return (nextWord() * 2 ** 21 + (nextWord() >>> 11)) / 2 ** 53;
  };
}
