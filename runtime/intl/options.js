// Reads the options of an `Intl` constructor, with the errors that the standard asks for.

export class Options {
  #given;

  constructor(given = {}) {
    if (given === null) throw new TypeError("the options cannot be null");
    this.#given = Object(given);
    this.choice("localeMatcher", ["lookup", "best fit"]);
  }

  raw(name) {
    return this.#given[name];
  }

  flag(name) {
    return this.#given[name] === undefined ? undefined : Boolean(this.#given[name]);
  }

  text(name) {
    return this.#given[name] === undefined ? undefined : `${this.#given[name]}`;
  }

  choice(name, allowed, fallback) {
    const value = this.text(name);
    if (value === undefined || allowed.includes(value)) return value ?? fallback;
    throw new RangeError(`the option ${name} cannot be "${value}": use one of ${allowed.join(", ")}`);
  }

  matching(name, form) {
    const value = this.text(name);
    if (value === undefined || form.test(value)) return value;
    throw new RangeError(`the option ${name} cannot be "${value}"`);
  }

  integer(name, least, most, fallback) {
    const value = this.#given[name];
    if (value === undefined) return fallback;
    if (+value >= least && +value <= most) return Math.floor(value);
    throw new RangeError(`the option ${name} cannot be ${value}: use a number from ${least} to ${most}`);
  }
}

export const WIDTHS = ["long", "short", "narrow"];

/** Copies the options that have a value, for `resolvedOptions`. */
export const defined = (options) => Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
