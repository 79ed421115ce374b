// The parts of `Intl` that help to write a sentence: plurals, relative times and lists.

import { asDecimal, readDigits, skeletonOfDigits } from "./digits.js";
import { callIcu } from "./host.js";
import { KEYWORD, choicesOf, resolveLocale, supportedLocalesOf, withKeywords } from "./locales.js";
import { Options, WIDTHS } from "./options.js";

const UNIT_OF_TIME = /^(year|quarter|month|week|day|hour|minute|second)s?$/;

export class PluralRules {
  static supportedLocalesOf = (locales) => supportedLocalesOf(locales);
  #locale;
  #type;
  #precision;

  constructor(locales, given) {
    const options = new Options(given);
    this.#locale = resolveLocale(locales).locale;
    this.#type = options.choice("type", ["cardinal", "ordinal"], "cardinal");
    this.#precision = readDigits(options, [0, 3]);
  }

  select(number) {
    return callIcu("pluralCategory", this.#locale, this.#type, skeletonOfDigits(this.#precision), asDecimal(+number));
  }

  resolvedOptions() {
    const { digits, rounding } = this.#precision, pluralCategories = callIcu("pluralCategories", this.#locale, this.#type);
    return { locale: this.#locale, type: this.#type, ...digits, pluralCategories, ...rounding };
  }
}

export class RelativeTimeFormat {
  static supportedLocalesOf = (locales) => supportedLocalesOf(locales);
  #resolved;
  #tag;

  constructor(locales, given) {
    const options = new Options(given);
    const { base, keywords, locale } = resolveLocale(locales, { nu: options.matching("numberingSystem", KEYWORD) });
    const style = options.choice("style", WIDTHS, "long"), numeric = options.choice("numeric", ["always", "auto"], "always");
    this.#resolved = { locale, style, numeric, numberingSystem: keywords.nu ?? choicesOf(base, "nu")[0] };
    this.#tag = withKeywords(base, keywords);
  }

  format(value, unit) {
    const { style, numeric } = this.#resolved, singular = UNIT_OF_TIME.exec(unit)?.[1];
    if (!Number.isFinite(+value)) throw new RangeError(`a relative time cannot be ${value}`);
    if (!singular) throw new RangeError(`"${unit}" is not a unit of time, such as day`);
    return callIcu("formatRelativeTime", this.#tag, style, numeric === "always", asDecimal(+value), singular);
  }

  resolvedOptions() {
    return { ...this.#resolved };
  }
}

export class ListFormat {
  static supportedLocalesOf = (locales) => supportedLocalesOf(locales);
  #resolved;

  constructor(locales, given) {
    const options = new Options(given), type = options.choice("type", ["conjunction", "disjunction", "unit"], "conjunction");
    this.#resolved = { locale: resolveLocale(locales).locale, type, style: options.choice("style", WIDTHS, "long") };
  }

  format(list = []) {
    const { locale, type, style } = this.#resolved, items = [...list];
    if (items.some((item) => typeof item !== "string")) throw new TypeError("a list to format may hold only strings");
    return callIcu("formatList", locale, type, style, items);
  }

  resolvedOptions() {
    return { ...this.#resolved };
  }
}
