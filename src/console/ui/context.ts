import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Client, Me } from "../../client/index.ts";

export const basePath = document.body.dataset.basePath ?? "";

export interface Access {
  client: Client;
  me: Me;
  /** False for a Worker that asks for none. */
  keyed: boolean;
}

export const ConsoleContext = createContext<Access | undefined>(undefined);

export function useConsole(): Access {
  const value = useContext(ConsoleContext);
  if (!value) throw new Error("useConsole needs a signed-in shell around it.");
  return value;
}
