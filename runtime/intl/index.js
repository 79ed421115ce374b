// The `Intl` object. What is not here is absent, so that using it throws.

import { DateTimeFormat } from "./dates.js";
import { NumberFormat } from "./numbers.js";
import { ListFormat, PluralRules, RelativeTimeFormat } from "./phrases.js";
import { Collator } from "./text.js";

/** The three oldest constructors also work with no `new`. */
const callable = (service) => (service.prototype.constructor = new Proxy(service, { apply: (_, __, args) => new service(...args) }));

const services = {
  Collator: callable(Collator),
  DateTimeFormat: callable(DateTimeFormat),
  NumberFormat: callable(NumberFormat),
  ListFormat,
  PluralRules,
  RelativeTimeFormat,
};

export const Intl = Object.defineProperty({}, Symbol.toStringTag, { value: "Intl", configurable: true });

for (const [name, service] of Object.entries(services)) {
  Object.defineProperty(Intl, name, { value: service, writable: true, configurable: true });
  Object.defineProperty(service.prototype, Symbol.toStringTag, { value: `Intl.${name}`, configurable: true });
}
