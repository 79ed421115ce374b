// Replaces each built-in that depends on a time zone or a locale. QuickJS's own use the server's zone, and no locale.
// The `Date` constructor is in clock.js.

import { defineGlobals, defineMethods } from "./lazy.js";

defineMethods(Date, "date/parse.js", "statics", "parse");
defineMethods(Date.prototype, "date/local.js", "getters", "getFullYear getYear getMonth getDate getDay getHours getMinutes getSeconds getTimezoneOffset");
defineMethods(Date.prototype, "date/local.js", "setters", "setFullYear setYear setMonth setDate setHours setMinutes setSeconds setMilliseconds");
defineMethods(Date.prototype, "date/text.js", "methods", "toString toDateString toTimeString");

defineMethods(Date.prototype, "intl/dates.js", "methods", "toLocaleString toLocaleDateString toLocaleTimeString");
defineMethods(Number.prototype, "intl/numbers.js", "numberMethods", "toLocaleString");
defineMethods(BigInt.prototype, "intl/numbers.js", "bigIntMethods", "toLocaleString");
defineMethods(String.prototype, "intl/text.js", "stringMethods", "localeCompare toLocaleLowerCase toLocaleUpperCase");
for (const list of [Array, Object.getPrototypeOf(Uint8Array)]) defineMethods(list.prototype, "intl/text.js", "listMethods", "toLocaleString");
defineGlobals("intl/index.js", "Intl");
