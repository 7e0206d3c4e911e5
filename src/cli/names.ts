import { Script } from "node:vm";
import { GROUP_NAME, GROUP_NAME_RULE } from "../api/names.ts";

export function checkServiceName(name: string, advice = ""): void {
  if (GROUP_NAME.test(name)) return;
  throw new Error(`"${name}" cannot name a service: use ${GROUP_NAME_RULE}.${advice}`);
}

/** What a service is exported as. `taken` are the names that its module uses for other things. */
export function exportNameOf(service: string, taken: string[]): string {
  const name = camelCase(service);
  return canDeclare(name, taken) ? name : `${name}Tools`;
}

export function canDeclare(name: string, taken: string[]): boolean {
  if (!isIdentifier(name) || taken.includes(name)) return false;
  try {
    // This only parses, which fails for a reserved word.
    new Script(`"use strict"; async () => { let ${name}; }`);
    return true;
  } catch {
    return false;
  }
}

export function camelCase(text: string): string {
  return text.replace(/\W+(\w?)/g, (_, next: string) => next.toUpperCase());
}

export function isIdentifier(text: string): boolean {
  return /^[A-Za-z_$][\w$]*$/.test(text);
}
