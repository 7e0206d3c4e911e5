/** Makes the value when it is first asked for. */
export function once<T extends object | string>(make: () => T): () => T {
  let value: T | undefined;
  return () => {
    value ??= make();
    return value;
  };
}
