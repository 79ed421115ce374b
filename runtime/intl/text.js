// `Intl.Collator`, and the methods of strings and arrays that take a locale.

import { callIcu, lookUp, memoizeByOptions } from "./host.js";
import { KEYWORD, ownLocale, parseLocales, resolveLocale, supportedLocalesOf, withKeywords } from "./locales.js";
import { Options } from "./options.js";

const STRENGTHS = { base: "level1", accent: "level2", case: "level1", variant: "level3" };
const LANGUAGES_WITH_OWN_CASES = /^(az|el|lt|tr)\b/;
/** The sort keys that are kept may take about this many bytes of the heap. */
const ROOM_FOR_KEYS = 4 << 20;
const BYTES_FOR_AN_ENTRY = 100;

// A sort compares each string many times. So the host is asked once for each string's key, and the keys are compared.
const keysByTag = new Map();
let bytesOfKeys = 0;

function sortKey(tag, text) {
  const known = keysByTag.get(tag)?.get(text);
  if (known !== undefined) return known;
  const key = callIcu("sortKey", tag, text);
  bytesOfKeys += text.length + key.length + BYTES_FOR_AN_ENTRY;
  keysByTag.getOrInsertComputed(tag, () => new Map()).set(text, key);
  if (bytesOfKeys > ROOM_FOR_KEYS) {
    keysByTag.clear();
    bytesOfKeys = 0;
  }
  return key;
}

export class Collator {
  static supportedLocalesOf = (locales) => supportedLocalesOf(locales, true);
  #resolved;
  #tag;
  #compare = (first, second) => {
    const a = sortKey(this.#tag, `${first}`), b = sortKey(this.#tag, `${second}`);
    return a < b ? -1 : a > b ? 1 : 0;
  };

  constructor(locales, given) {
    const options = new Options(given), usage = options.choice("usage", ["sort", "search"], "sort");
    const overrides = {
      co: options.matching("collation", KEYWORD),
      kf: options.choice("caseFirst", ["upper", "lower", "false"]),
      kn: options.flag("numeric")?.toString(),
    };
    const { base, keywords, locale } = resolveLocale(locales, overrides, true);
    const co = usage === "search" ? "search" : keywords.co, usual = lookUp("collationDefaults", withKeywords(base, { co }));
    const sensitivity = options.choice("sensitivity", Object.keys(STRENGTHS), "variant");
    const ignorePunctuation = options.flag("ignorePunctuation") ?? usual.ignorePunctuation;
    const collation = (usage === "sort" && keywords.co) || "default";
    this.#resolved = { locale, usage, sensitivity, ignorePunctuation, collation, numeric: keywords.kn === "true", caseFirst: keywords.kf ?? usual.caseFirst };
    this.#tag = withKeywords(base, {
      ...keywords,
      co,
      ka: ignorePunctuation ? "shifted" : "noignore",
      kc: String(sensitivity === "case"),
      kk: "true", // so that the two ways to write an accented letter are equal
      ks: STRENGTHS[sensitivity],
    });
  }

  get compare() {
    return this.#compare;
  }

  resolvedOptions() {
    return { ...this.#resolved };
  }
}

const comparison = memoizeByOptions((locales, options) => new Collator(locales, options).compare);

function textOf(value) {
  if (value === undefined || value === null) throw new TypeError(`a method of strings was called on ${value}`);
  return `${value}`;
}

function changeCase(text, locales, toUpper) {
  const [language] = LANGUAGES_WITH_OWN_CASES.exec(parseLocales(locales)[0]?.base ?? ownLocale()) ?? [];
  if (language) return callIcu("changeCase", language, text, toUpper);
  return toUpper ? text.toUpperCase() : text.toLowerCase();
}

export const stringMethods = {
  localeCompare(other, locales, options) {
    return comparison(locales, options)(textOf(this), other);
  },
  toLocaleLowerCase(locales) {
    return changeCase(textOf(this), locales, false);
  },
  toLocaleUpperCase(locales) {
    return changeCase(textOf(this), locales, true);
  },
};

export const listMethods = {
  toLocaleString(locales, options) {
    return Array.from(this, (item) => item?.toLocaleString(locales, options)).join(",");
  },
};
