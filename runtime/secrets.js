// `spwn.secrets`. Each value is asked for when it is read, so that a run which lasts for weeks has the newest.

import { compute, failure } from "./bridge.js";

export function createSecrets(names) {
  const secrets = {};
  for (const name of names) {
    const get = () => compute("secret", name) ?? refuse("not-found", `${name} has been removed: run \`spwn secret set ${name}\``);
    Object.defineProperty(secrets, name, { get, enumerable: true });
  }
  // Without this, a misspelled name would send "Bearer undefined".
  const isUndeclared = (name) => typeof name === "string" && !(name in secrets) && /^[A-Z_][A-Z\d_]*$/.test(name);
  return new Proxy(Object.freeze(secrets), {
    get: (_, name) => (isUndeclared(name) ? refuse("denied", `${name} is not named in meta.secrets: add it there`) : secrets[name]),
  });
}

function refuse(code, why) {
  throw failure(code, `spwn.secrets: ${why}`);
}
