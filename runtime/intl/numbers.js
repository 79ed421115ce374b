// `Intl.NumberFormat`, and `toLocaleString` for numbers and BigInts.

import { asDecimal, readDigits, skeletonOfDigits } from "./digits.js";
import { callIcu, lookUp, partsOf, memoizeByOptions } from "./host.js";
import { KEYWORD, choicesOf, resolveLocale, supportedLocalesOf, withKeywords } from "./locales.js";
import { Options, defined } from "./options.js";

const SIMPLE_UNIT =
  "acre|bit|byte|celsius|centimeter|day|degree|fahrenheit|fluid-ounce|foot|gallon|gigabit|gigabyte|gram|hectare|hour|inch|" +
  "kilobit|kilobyte|kilogram|kilometer|liter|megabit|megabyte|meter|microsecond|mile|mile-scandinavian|milliliter|millimeter|" +
  "millisecond|minute|month|nanosecond|ounce|percent|petabyte|pound|second|stone|terabit|terabyte|week|yard|year";
const UNIT = new RegExp(`^(${SIMPLE_UNIT})(-per-(${SIMPLE_UNIT}))?$`);
const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

// Each of these maps an option's values to their words in an ICU number skeleton.
const CURRENCY_WIDTHS = { symbol: "short", narrowSymbol: "narrow", code: "iso-code", name: "full-name" };
const UNIT_WIDTHS = { short: "short", narrow: "narrow", long: "full-name" };
const SIGNS = { auto: "auto", never: "never", always: "always", exceptZero: "except-zero", negative: "negative" };
const GROUPINGS = { auto: "auto", always: "on-aligned", min2: "min2", false: "off" };

/** These are the types of parts, in the order of ICU's `UNumberFormatFields`. */
const PART_TYPES = ["integer", "fraction", "decimal", "exponentSeparator", "exponentMinusSign", "exponentInteger", "group", "currency", "percentSign", "literal", "sign", "unit", "compact"];

function readStyle(options) {
  const style = options.choice("style", ["decimal", "percent", "currency", "unit"], "decimal");
  const more = {
    currency: {
      currency: options.matching("currency", /^[a-z]{3}$/i)?.toUpperCase(),
      currencyDisplay: options.choice("currencyDisplay", Object.keys(CURRENCY_WIDTHS), "symbol"),
      currencySign: options.choice("currencySign", ["standard", "accounting"], "standard"),
    },
    unit: { unit: options.matching("unit", UNIT), unitDisplay: options.choice("unitDisplay", Object.keys(UNIT_WIDTHS), "short") },
  }[style];
  if (more && !more[style]) throw new TypeError(`the style "${style}" needs the option ${style}`);
  return { style, ...more };
}

function readGrouping(options, usual) {
  const given = options.raw("useGrouping");
  if (given === undefined || given === "true" || given === "false") return usual;
  return given === true ? "always" : Boolean(given) && options.choice("useGrouping", ["auto", "always", "min2"]);
}

function usualFractionDigits({ style, currency }) {
  if (currency) return Array(2).fill(lookUp("currencyDigits", currency));
  return style === "percent" ? [0, 0] : [0, 3];
}

function skeletonOf({ style, currency, currencyDisplay, currencySign, unit, unitDisplay, useGrouping, notation, compactDisplay, signDisplay }) {
  const isAccounting = currencySign === "accounting" && signDisplay !== "never";
  const words = [
    style === "percent" && "percent scale/100",
    currency && `currency/${currency} unit-width-${CURRENCY_WIDTHS[currencyDisplay]}`,
    unit && `unit/${unit} unit-width-${UNIT_WIDTHS[unitDisplay]}`,
    notation !== "standard" && (compactDisplay ? `compact-${compactDisplay}` : notation),
    `group-${GROUPINGS[useGrouping]}`,
    isAccounting ? `sign-accounting-${SIGNS[signDisplay]}`.replace("-auto", "") : `sign-${SIGNS[signDisplay]}`,
  ];
  return words.filter(Boolean).join(" ");
}

/** A string keeps all its digits, as a BigInt does, unless it is beyond what a number can hold. */
function decimalOf(value) {
  const plain = Object(value) === value ? value.valueOf() : value;
  if (typeof plain === "bigint") return String(plain);
  const number = +value, isExact = typeof plain === "string" && number !== 0 && Number.isFinite(number) && DECIMAL.test(plain.trim());
  return isExact ? plain.trim() : asDecimal(number);
}

/** Gives the `resolved` options, and what the host formats a number with, as `layout`. */
const prepare = memoizeByOptions((locales, given) => {
  const options = new Options(given), style = readStyle(options);
  const { base, keywords, locale } = resolveLocale(locales, { nu: options.matching("numberingSystem", KEYWORD) });
  const notation = options.choice("notation", ["standard", "scientific", "engineering", "compact"], "standard");
  const isCompact = notation === "compact", compactDisplay = options.choice("compactDisplay", ["short", "long"], "short");
  const precision = readDigits(options, usualFractionDigits(style), isCompact);
  const resolved = {
    locale,
    numberingSystem: keywords.nu ?? choicesOf(base, "nu")[0],
    ...style,
    ...precision.digits,
    useGrouping: readGrouping(options, isCompact ? "min2" : "auto"),
    notation,
    compactDisplay: isCompact ? compactDisplay : undefined,
    signDisplay: options.choice("signDisplay", Object.keys(SIGNS), "auto"),
    ...precision.rounding,
  };
  return { resolved, layout: [withKeywords(base, keywords), `${skeletonOf(resolved)} ${skeletonOfDigits(precision)}`] };
});

const format = ({ layout }, value) => callIcu("formatNumber", ...layout, decimalOf(value));

export class NumberFormat {
  static supportedLocalesOf = (locales) => supportedLocalesOf(locales);
  #prepared;
  #format = (value) => format(this.#prepared, value);

  constructor(locales, options) {
    this.#prepared = prepare(locales, options);
  }

  get format() {
    return this.#format;
  }

  formatToParts(value) {
    const { layout, resolved } = this.#prepared, number = decimalOf(value);
    const exactly = {
      sign: number.startsWith("-") ? "minusSign" : "plusSign",
      integer: number === "NaN" ? "nan" : number.endsWith("Infinity") ? "infinity" : "integer",
      percentSign: resolved.unit ? "unit" : "percentSign",
    };
    return partsOf(callIcu("formatNumberWithFields", ...layout, number), (field) => exactly[PART_TYPES[field]] ?? PART_TYPES[field]);
  }

  resolvedOptions() {
    return defined(this.#prepared.resolved);
  }
}

const methodsOf = ({ valueOf }) => ({
  toLocaleString(locales, options) {
    return format(prepare(locales, options), valueOf.call(this));
  },
});

export const numberMethods = methodsOf(Number.prototype);
export const bigIntMethods = methodsOf(BigInt.prototype);
