// `crypto.subtle`, with digests and HMAC. The host computes them, in spwn/engine/web.py.

import { compute } from "../bridge.js";
import { randomHex } from "../random.js";
import { copyOfBytes } from "./bytes.js";
import { INTERNAL, asInterfaces, isObject, oneOf, requireInternal } from "./idl.js";

const BLOCK_BITS = { "SHA-1": 512, "SHA-256": 512, "SHA-384": 1024, "SHA-512": 1024 };
const FORMATS = ["raw", "jwk", "spki", "pkcs8"];
const BASE64URL = { alphabet: "base64url", omitPadding: true };

function unsupported(what) {
  const offered = `${Object.keys(BLOCK_BITS).join(", ")} and HMAC`;
  return new DOMException(`${what} is not supported here: in a workflow, crypto.subtle has only ${offered}`, "NotSupportedError");
}

function nameOf(algorithm, known) {
  const name = isObject(algorithm) ? algorithm.name : algorithm;
  if (name === undefined) throw new TypeError("an algorithm needs a name, and HMAC needs a hash");
  if (!known.includes(`${name}`.toUpperCase())) throw unsupported(name);
  return `${name}`.toUpperCase();
}

const hashOf = (algorithm) => nameOf(algorithm, Object.keys(BLOCK_BITS));
const hashOfHmac = (algorithm) => nameOf(algorithm, ["HMAC"]) && hashOf(algorithm.hash);
const jwkAlgorithm = (hash) => `HS${hash.slice("SHA-".length)}`;

let secretOf;

export class CryptoKey {
  #secret;
  #algorithm;
  #extractable;
  #usages;

  static { secretOf = (key) => key.#secret; }

  constructor(key = undefined, secret, hash, extractable, usages) {
    requireInternal(key);
    this.#usages = [...new Set([...usages])];
    if (!this.#usages.length || this.#usages.some((usage) => usage !== "sign" && usage !== "verify")) {
      throw new DOMException('the usages of an HMAC key are "sign", "verify" or both', "SyntaxError");
    }
    this.#secret = secret;
    this.#algorithm = { name: "HMAC", hash: { name: hash }, length: secret.length * 8 };
    this.#extractable = Boolean(extractable);
  }

  get type() { return "secret"; }
  get algorithm() { return this.#algorithm; }
  get extractable() { return this.#extractable; }
  get usages() { return this.#usages; }
}

function secretInJwk(jwk, hash, extractable, usages) {
  const fits = jwk.kty === "oct" && typeof jwk.k === "string" && [undefined, jwkAlgorithm(hash)].includes(jwk.alg);
  const allows = [undefined, "sig"].includes(jwk.use) && !(extractable && jwk.ext === false) && [...usages].every((usage) => jwk.key_ops?.includes(usage) ?? true);
  if (!fits || !allows) throw new DOMException("the JSON Web Key is not for this algorithm and these usages", "DataError");
  return Uint8Array.fromBase64(jwk.k, BASE64URL);
}

function hmac(usage, algorithm, key, data) {
  const secret = secretOf(key), bytes = copyOfBytes(data, "the data");
  nameOf(algorithm, ["HMAC"]);
  if (!key.usages.includes(usage)) throw new DOMException(`the key's usages lack "${usage}"`, "InvalidAccessError");
  return Uint8Array.fromHex(compute("hmacHex", key.algorithm.hash.name, secret.toBase64(), bytes.toBase64()));
}

export class SubtleCrypto {
  constructor(key = undefined) { requireInternal(key); }

  async digest(algorithm, data) {
    const bytes = copyOfBytes(data, "the data");
    return Uint8Array.fromHex(compute("digestHex", hashOf(algorithm), bytes.toBase64())).buffer;
  }

  async generateKey(algorithm, extractable, usages) {
    const hash = hashOfHmac(algorithm), bits = algorithm.length ?? BLOCK_BITS[hash];
    if (!(bits > 0 && bits <= 2 ** 19 && bits % 8 === 0)) throw new DOMException(`a key cannot have ${bits} bits`, "OperationError");
    return new CryptoKey(INTERNAL, Uint8Array.fromHex(randomHex(bits / 8)), hash, extractable, usages);
  }

  async importKey(format, data, algorithm, extractable, usages) {
    const hash = hashOfHmac(algorithm);
    if (!["raw", "jwk"].includes(oneOf(FORMATS, format, "the format"))) throw unsupported(`the format ${format}`);
    const secret = format === "raw" ? copyOfBytes(data, "the key") : secretInJwk(data, hash, extractable, usages);
    if (!secret.length || (algorithm.length ?? secret.length * 8) !== secret.length * 8) {
      throw new DOMException("the key is empty, or is not of the length given", "DataError");
    }
    return new CryptoKey(INTERNAL, secret, hash, extractable, usages);
  }

  async exportKey(format, key) {
    const secret = secretOf(key);
    if (!key.extractable) throw new DOMException("the key is not extractable", "InvalidAccessError");
    if (oneOf(FORMATS, format, "the format") === "raw") return secret.slice().buffer;
    if (format !== "jwk") throw unsupported(`the format ${format}`);
    return { key_ops: [...key.usages], ext: true, alg: jwkAlgorithm(key.algorithm.hash.name), kty: "oct", k: secret.toBase64(BASE64URL) };
  }

  async sign(algorithm, key, data) { return hmac("sign", algorithm, key, data).buffer; }

  /** Every byte is compared, so that the time taken does not tell how much of a signature is right. */
  async verify(algorithm, key, signature, data) {
    const given = copyOfBytes(signature, "the signature"), right = hmac("verify", algorithm, key, data);
    return right.reduce((differences, byte, index) => differences | (byte ^ given[index]), given.length ^ right.length) === 0;
  }
}

for (const method of ["encrypt", "decrypt", "deriveBits", "deriveKey", "wrapKey", "unwrapKey"]) {
  SubtleCrypto.prototype[method] = () => Promise.reject(unsupported(method));
}
asInterfaces(CryptoKey, SubtleCrypto);

export const subtle = new SubtleCrypto(INTERNAL);
