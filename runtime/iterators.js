// Keeps a long chain of iterators from crashing the process.
//
// One of QuickJS's own iterators calls the methods of another directly, with no check of the stack. A call of a
// JavaScript function is checked, so with one in between, such a chain throws a RangeError as any deep recursion does.

const { apply } = Reflect;
const source = [].values();
const wrappers = [source.drop(0), Iterator.from({ next() {} }), Iterator.concat(), Iterator.zip([]), Iterator.zipKeyed({})];

for (const prototype of new Set(wrappers.map(Object.getPrototypeOf))) {
  for (const name of ["next", "return"]) {
    const unchecked = prototype[name];
    prototype[name] = function () {
      return apply(unchecked, this, arguments);
    };
  }
}
