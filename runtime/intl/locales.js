// Chooses a locale from the language tags that a caller gives, such as "de-CH" or "en-u-hc-h23".

import { lookUp, memoize } from "./host.js";

const TAG = new RegExp(
  "^([a-z]{2,3}|[a-z]{5,8})(-[a-z]{4})?(-[a-z]{2}|-\\d{3})?((?:-[a-z\\d]{5,8}|-\\d[a-z\\d]{3})*)" + // language, script, region, variants
    "((?:-[a-wyz\\d](?:-[a-z\\d]{2,8})+)*)(-x(?:-[a-z\\d]{1,8})+)?$", // extensions, private use
);
const RENAMED_LANGUAGES = new Map(Object.entries({ in: "id", iw: "he", ji: "yi", mo: "ro", tl: "fil" }));
const FIXED_CHOICES = { hc: ["h11", "h12", "h23", "h24"], kf: ["upper", "lower", "false"], kn: ["true", "false"] };

/** This is the form of a calendar's, a collation's or a numbering system's name. */
export const KEYWORD = /^[a-z\d]{3,8}(-[a-z\d]{3,8})*$/i;

/** Gives a tag in its usual letter case, its `base` with no extensions, and the `keywords` of its "-u-" extension. */
const parseTag = memoize((text) => {
  const found = TAG.exec(text.toLowerCase());
  if (!found) throw new RangeError(`"${text}" is not a language tag, such as en-US`);
  const [, language, script = "", region = "", variants, extensions, privateUse = ""] = found;
  const base = (RENAMED_LANGUAGES.get(language) ?? language) + script.slice(0, 2).toUpperCase() + script.slice(2) + region.toUpperCase() + variants;
  const pairs = (/-u((?:-\w{2,})+)/.exec(extensions)?.[1] ?? "").matchAll(/-(\w\w)\b((?:-\w{3,})*)/g);
  const keywords = Object.fromEntries([...pairs].reverse().map(([, key, value]) => [key, value.slice(1) || "true"]));
  return { tag: base + extensions + privateUse, base, keywords };
});

export function parseLocales(locales = []) {
  if (locales === null) throw new TypeError("the locales cannot be null");
  return (typeof locales === "string" ? [locales] : Array.from(locales)).map((tag) => {
    if (typeof tag !== "string" && Object(tag) !== tag) throw new TypeError(`a locale is a string, not ${tag}`);
    return parseTag(`${tag}`);
  });
}

let own;
export const ownLocale = () => (own ??= parseTag(lookUp("ownLocale")).base);

/** Gives the longest start of a tag that ICU has data for, or "". */
const nearestAvailable = memoize((base, forCollation) => {
  const subtags = base.split("-");
  while (subtags.length && !lookUp("isAvailable", subtags.join("-"), forCollation)) subtags.pop();
  return subtags.join("-");
});

export function supportedLocalesOf(locales, forCollation = false) {
  return [...new Set(parseLocales(locales).filter(({ base }) => nearestAvailable(base, forCollation)).map(({ tag }) => tag))];
}

export function withKeywords(base, keywords) {
  const pairs = Object.keys(keywords).sort().filter((key) => keywords[key] !== undefined);
  return pairs.length ? `${base}-u${pairs.map((key) => (keywords[key] === "true" ? `-${key}` : `-${key}-${keywords[key]}`)).join("")}` : base;
}

export const choicesOf = (base, key) => FIXED_CHOICES[key] ?? lookUp("choices", base, key);

/**
 * Picks the first of `locales` that is available, or else the run's own.
 *
 * `options` has each keyword that the caller takes, with the value of the option that overrides it, if one was given.
 * The result has the `keywords` that are in force, those that were `inTag`, and the `locale` for `resolvedOptions`.
 */
export function resolveLocale(locales, options = {}, forCollation = false) {
  const wanted = parseLocales(locales).find(({ base }) => nearestAvailable(base, forCollation));
  const base = wanted ? nearestAvailable(wanted.base, forCollation) : ownLocale(), keywords = {}, shown = {};
  for (const [key, option] of Object.entries(options)) {
    const inTag = wanted?.keywords[key];
    keywords[key] = [option?.toLowerCase(), inTag].find((value) => value && choicesOf(base, key).includes(value));
    if (keywords[key] === inTag) shown[key] = inTag;
  }
  return { base, keywords, locale: withKeywords(base, shown), inTag: wanted?.keywords ?? {} };
}
