import type { VNode } from "preact";
import { may } from "../../../auth/grants.ts";
import { useInbox } from "../calls/reads.ts";
import { useConsole } from "../context.ts";
import { linkWith, route } from "../route.ts";
import { usePages } from "../store/reads.ts";

/** Narrows an operator's lists. No route lists tenants, so it offers those that have left a trace. */
export function TenantPicker(): VNode | null {
  const { client, me } = useConsole();
  const { tenant } = route.value.query;
  const found = [
    usePages(["tenants", "history"], "calls", client.history).value,
    usePages(["keys", undefined], "keys", client.keys.list, { enabled: may(me, "*") }).value,
    usePages(["tenants", "usage"], "rows", (page) =>
      client.usage({ ...page, by: "tenant" }),
    ).value?.map(({ key }) => ({ tenant: key })),
    useInbox().value,
  ];
  const names = new Set([tenant, ...found.flat().map((row) => row?.tenant)].filter(Boolean));
  if (names.size === 0 && tenant === undefined) return null;
  const options = [undefined, ...[...names].sort(), ""];
  return (
    <select
      aria-label="Tenant"
      onChange={({ currentTarget }) =>
        location.assign(linkWith({ tenant: options[currentTarget.selectedIndex] }))
      }
    >
      {options.map((name) => (
        <option key={name} selected={name === tenant}>
          {name === undefined ? "All tenants" : name || "No tenant"}
        </option>
      ))}
    </select>
  );
}
