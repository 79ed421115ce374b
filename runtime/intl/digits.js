// The options for digits and rounding, which `Intl.NumberFormat` and `Intl.PluralRules` share.

const INCREMENTS = [1, 2, 5, 10, 20, 25, 50, 100, 200, 250, 500, 1000, 2000, 2500, 5000];
const ROUNDING_MODES = {
  ceil: "ceiling",
  floor: "floor",
  expand: "up",
  trunc: "down",
  halfCeil: "half-ceiling",
  halfFloor: "half-floor",
  halfExpand: "half-up",
  halfTrunc: "half-down",
  halfEven: "half-even",
};

function readFraction(options, [usualLeast, usualMost]) {
  const most = options.integer("maximumFractionDigits", 0, 100);
  const least = options.integer("minimumFractionDigits", 0, most ?? 100, Math.min(usualLeast, most ?? 100));
  return { minimumFractionDigits: least, maximumFractionDigits: most ?? Math.max(usualMost, least) };
}

function readSignificant(options) {
  const least = options.integer("minimumSignificantDigits", 1, 21, 1);
  return { minimumSignificantDigits: least, maximumSignificantDigits: options.integer("maximumSignificantDigits", least, 21, 21) };
}

/** Gives the resolved options, in two groups. `usual` has the default least and most digits after the point. */
export function readDigits(options, usual, isCompact = false) {
  const has = (kind) => options.raw(`minimum${kind}Digits`) !== undefined || options.raw(`maximum${kind}Digits`) !== undefined;
  const rounding = {
    roundingIncrement: Number(options.choice("roundingIncrement", INCREMENTS.map(String), 1)),
    roundingMode: options.choice("roundingMode", Object.keys(ROUNDING_MODES), "halfExpand"),
    roundingPriority: options.choice("roundingPriority", ["auto", "morePrecision", "lessPrecision"], "auto"),
    trailingZeroDisplay: options.choice("trailingZeroDisplay", ["auto", "stripIfInteger"], "auto"),
  };
  const hasIncrement = rounding.roundingIncrement !== 1, digits = { minimumIntegerDigits: options.integer("minimumIntegerDigits", 1, 21, 1) };
  if (rounding.roundingPriority !== "auto") Object.assign(digits, readFraction(options, usual), readSignificant(options));
  else if (has("Significant")) Object.assign(digits, readSignificant(options));
  else if (has("Fraction") || !isCompact) Object.assign(digits, readFraction(options, hasIncrement ? [usual[0], usual[0]] : usual));
  else {
    Object.assign(digits, { minimumFractionDigits: 0, maximumFractionDigits: 0, minimumSignificantDigits: 1, maximumSignificantDigits: 2 });
    rounding.roundingPriority = "morePrecision";
  }
  if (hasIncrement && digits.maximumSignificantDigits) throw new TypeError("roundingIncrement cannot be used with significant digits");
  if (hasIncrement && digits.minimumFractionDigits !== digits.maximumFractionDigits) {
    throw new RangeError("roundingIncrement needs minimumFractionDigits and maximumFractionDigits to be equal");
  }
  return { digits, rounding };
}

function precisionOf({ digits, rounding }) {
  const places = digits.maximumFractionDigits, fraction = `.${"0".repeat(digits.minimumFractionDigits).padEnd(places, "#")}`;
  const significant = "@".repeat(digits.minimumSignificantDigits).padEnd(digits.maximumSignificantDigits, "#");
  if (rounding.roundingIncrement !== 1) {
    const increment = String(rounding.roundingIncrement).padStart(places + 1, "0");
    return `precision-increment/${places ? `${increment.slice(0, -places)}.${increment.slice(-places)}` : increment}`;
  }
  if (rounding.roundingPriority === "auto") return significant || fraction;
  return `${fraction}/${significant}${rounding.roundingPriority === "morePrecision" ? "r" : "s"}`;
}

/** Writes what `readDigits` gave as part of an ICU number skeleton. */
export function skeletonOfDigits({ digits, rounding }) {
  const precision = precisionOf({ digits, rounding }) + (rounding.trailingZeroDisplay === "auto" ? "" : "/w");
  return `${precision} rounding-mode-${ROUNDING_MODES[rounding.roundingMode]} integer-width/*${"0".repeat(digits.minimumIntegerDigits)}`;
}

/** Writes a number or a BigInt for the host, keeping the sign of -0. */
export const asDecimal = (number) => (Object.is(number, -0) ? "-0" : String(number));
