// MessageChannel and its ports, less transfers. Each message is delivered by a timer.

import { structuredClone } from "./clone.js";
import { EventTarget, MessageEvent, defineHandler, fire } from "./events.js";
import { INTERNAL, asInterfaces, requireArguments, requireInternal } from "./idl.js";

const startTimer = setTimeout;

export class MessagePort extends EventTarget {
  #other = null;
  #arrived = [];
  #isStarted = false;

  constructor(key = undefined, other = undefined) {
    requireInternal(key);
    super();
    if (other) [this.#other, other.#other] = [other, this];
  }

  postMessage(message, transfer = undefined) {
    requireArguments(arguments, 1, "postMessage");
    if ((transfer?.transfer ?? transfer)?.length) throw new DOMException("nothing can be transferred in a workflow", "DataCloneError");
    const data = structuredClone(message), other = this.#other;
    other?.#arrived.push(data);
    if (other?.#isStarted) other.#deliverSoon();
  }

  start() {
    if (!this.#isStarted) this.#arrived.forEach(() => this.#deliverSoon());
    this.#isStarted = true;
  }

  close() {
    if (this.#other) this.#other.#other = null;
    this.#other = null;
    this.#arrived = [];
  }

  /** As in Node, listening for messages starts the port. */
  addEventListener(...given) {
    super.addEventListener(...given);
    if (given[0] === "message") this.start();
  }

  #deliverSoon() {
    startTimer(() => this.#arrived.length && fire(this, new MessageEvent("message", { data: this.#arrived.shift() })));
  }
}

export class MessageChannel {
  constructor() {
    this.port1 = new MessagePort(INTERNAL);
    this.port2 = new MessagePort(INTERNAL, this.port1);
  }
}

defineHandler(MessagePort, "message");
defineHandler(MessagePort, "messageerror");
asInterfaces(MessagePort, MessageChannel);
