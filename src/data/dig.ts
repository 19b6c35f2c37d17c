/** Reads a path in data whose shape nobody guarantees, such as a custom resource. */
export function dig(value: unknown, ...path: string[]): unknown {
  return path.reduce(
    (at, key) => (at && typeof at === 'object' && Object.hasOwn(at, key) ? Reflect.get(at, key) : undefined),
    value,
  );
}

export function digText(value: unknown, ...path: string[]): string | undefined {
  const found = dig(value, ...path);
  return typeof found === 'string' && found ? found : undefined;
}

export function digList(value: unknown, ...path: string[]): unknown[] {
  const found = dig(value, ...path);
  return Array.isArray(found) ? found : [];
}
