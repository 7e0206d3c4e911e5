/** The Worker's bindings. Add your own by declaring them on `Cloudflare.Env`. */
export type Env = Cloudflare.Env;

/** A binding that the library knows by name and the user may have left out. */
export function bindingOf<Binding>(env: Env, name: string): Binding | undefined {
  return Reflect.get(env, name);
}

/** A variable or secret, without the white space that pasting adds. Empty counts as absent. */
export function settingOf(env: Env, name: string): string | undefined {
  const value = bindingOf<unknown>(env, name);
  return (typeof value === "string" && value.trim()) || undefined;
}
