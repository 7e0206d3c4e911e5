// Who may do what. Every operation of the executor is checked by these rules.

import { ApiError } from "../api/errors.ts";
import type { Limits } from "../api/limits.ts";
import type { PromptInfo, ResourceList } from "../api/types.ts";
import { waitsForOwner } from "../api/waiting.ts";
import type { Auth } from "../auth/auth.ts";
import { type Action, type Caller, type Decidable, may, whyCannotDecide } from "../auth/grants.ts";
import { partsOf } from "../auth/ids.ts";
import { inReach, reachOf } from "../auth/tenants.ts";
import type { DecisionRequest } from "../calls/decide.ts";
import type { CallRuntime } from "../calls/invocation.ts";
import type { CatalogAgent } from "../catalog/agent.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { CatalogTool } from "../catalog/compile-tool.ts";
import type { Scope } from "../catalog/context.ts";
import type { CatalogEntry } from "../catalog/entries/entry.ts";
import type { Service } from "../catalog/service.ts";
import { type CallFilter, type OwnedCall, passes } from "../directory/inbox.ts";
import { noSuchCall } from "../objects/addresses.ts";
import type { Sight } from "../runs/shown.ts";
import type { Runtime } from "../sessions/jobs/shared.ts";
import { within } from "../util/time.ts";

/** Callers from an issuer can have any number of grant lists, and what is cached for each is large. */
const MAX_VIEWS = 16;

/** The part of the catalog that a caller may use, which is all that any list shows it. */
export interface View {
  /** Of the Worker, or of the one service. A service's is only for those who may use some of it. */
  description?: string;
  tools: CatalogTool[];
  agents: CatalogAgent[];
  prompts: PromptInfo[];
  resources: ResourceList["resources"];
  resourceTemplates: ResourceList["resourceTemplates"];
}

export function demand(caller: Caller, action: Action): void {
  const refusal = lacking(caller, action);
  if (refusal) throw refusal;
}

/** The refusal, if the caller lacks the grant. */
export function lacking(caller: Caller, action: Action): ApiError | undefined {
  if (may(caller, action)) return undefined;
  return new ApiError("forbidden", `This needs the grant "${action}".`);
}

/** Callers with the same grants get the same object, so adapters can cache by it. */
export function createViews(catalog: Catalog, service?: Service): (caller: Caller) => View {
  const views = new Map<string, View>();
  const isServed = (name: string): boolean => !service || service.name === name;

  function build(caller: Caller): View {
    const mayRead = (entry: CatalogEntry): boolean =>
      isServed(entry.service) && may(caller, `call:${entry.service}.*`);
    const prefix = `call:${service?.name}.` as const;
    const mayUse = may(caller, `${prefix}*`) || caller.grants.some((one) => one.startsWith(prefix));
    const tools = catalog.tools.filter(
      (tool) => isServed(tool.definition.service.name) && may(caller, `call:${tool.name}`),
    );
    const apps = new Set(tools.map(({ info }) => info.ui));
    const { fixed = [], templates = [] } = Object.groupBy(
      catalog.resources
        .values()
        .filter((entry) => mayRead(entry) || apps.has(entry.definition.uri)),
      ({ variables }) => (variables.length > 0 ? "templates" : "fixed"),
    );
    return {
      description: service ? (mayUse ? service.description : undefined) : catalog.description,
      tools,
      agents: [...catalog.servedAgents.values()].filter(({ name }) => may(caller, `run:${name}`)),
      prompts: [...catalog.prompts.values()].filter(mayRead).map((prompt) => prompt.info),
      resources: fixed.map(({ info, definition }) => ({ ...info, uri: definition.uri })),
      resourceTemplates: templates.map(({ info, definition }) => ({
        ...info,
        uriTemplate: definition.uri,
      })),
    };
  }

  return (caller) => {
    const view = views.getOrInsertComputed(JSON.stringify(caller.grants), () => build(caller));
    if (views.size > MAX_VIEWS) views.delete(views.keys().next().value as string);
    return view;
  };
}

export function isForToolsOnly({ source, service }: Caller): boolean {
  return source === "oauth" || service !== undefined;
}

/** Which logged calls a caller may see. `tenant` is as in `reachOf`. */
export function visibleCalls(scope: Scope, tenant?: string): CallFilter {
  const { caller } = scope;
  const reach = reachOf(scope, tenant);
  const owner = caller.id;
  // Such a token has the ID of a key or a user who may have used tools that the token may not.
  if (isForToolsOnly(caller))
    return { reach, owner, ownTools: namesGranted(caller, "call:"), othersTools: [] };
  return { reach, owner, ownTools: ["*"], othersTools: overseenTools(caller) };
}

/** Leave to run an agent is no leave to read what its tools keep from the model. */
export function sightOf(caller: Caller, { catalog, limits }: CallRuntime): Sight {
  const granted = namesGranted(caller, "call:");
  const callable = [...catalog.services.keys()].flatMap((service) =>
    may(caller, `call:${service}.*`)
      ? `${service}.*`
      : granted.filter((name) => name.startsWith(`${service}.`)),
  );
  return { wholeTools: [...overseenTools(caller), ...callable], resultChars: limits.resultChars };
}

/** The tools of which a caller may read anyone's calls. */
function overseenTools(caller: Caller): string[] {
  return may(caller, "audit") ? ["*"] : namesGranted(caller, "approve:");
}

function namesGranted({ grants }: Caller, kind: "call:" | "approve:"): string[] {
  return grants.flatMap((grant) => (grant.startsWith(kind) ? grant.slice(kind.length) : []));
}

/** A call that the caller may not see is answered as one that does not exist. */
export function demandVisible(scope: Scope, call: OwnedCall): void {
  const filter = visibleCalls(scope);
  if (!inReach(filter.reach, call) || !passes(filter, call)) throw noSuchCall();
}

export function demandDecider(
  scope: Scope,
  call: OwnedCall & Decidable & { through?: string },
  action: DecisionRequest["action"],
): void {
  // Whoever may call an agent's tool may answer what its runs then ask of them.
  const isAsked =
    call.through !== undefined && call.owner === scope.caller.id && waitsForOwner(call);
  demandVisible(scope, isAsked ? { ...call, tool: call.through as string } : call);
  const reason = whyCannotDecide(scope.caller, call, action);
  if (reason) throw new ApiError("forbidden", reason);
}

/** Whose sessions a request is about. An auditor may read another's, and only `*` may change them. */
export function sessionOwner(
  caller: Caller,
  asked: string | undefined,
  use: "read" | "change",
): string {
  if (!asked || asked === caller.id) return caller.id;
  demand(caller, use === "read" ? "audit" : "*");
  return asked;
}

/** Whose sessions or usage a list is of. Nothing, for an auditor, means everyone in its reach. */
export function ownerToList(caller: Caller, asked: string | undefined): string | undefined {
  return !asked && may(caller, "audit") ? undefined : sessionOwner(caller, asked, "read");
}

/**
 * Whether an owner is in the caller's reach. Gives nothing if only what the owner has stored can
 * say, as for an ID that is no longer in `API_KEYS`.
 */
export function reachesOwner(scope: Scope, owner: string): boolean | undefined {
  if (owner === scope.caller.id) return true;
  const reach = reachOf(scope);
  if (reach === "all" || reach.keys.includes(owner)) return true;
  if (!owner.includes(":") && !reach.otherKeys.includes(owner)) return undefined;
  return inReach(reach, { owner, tenant: partsOf(owner).tenant });
}

/** Anyone may lower an agent's `maxTurns` for a run. It bounds spending, so only `*` may raise it. */
export function demandTurns(caller: Caller, asked: number | undefined, allowed: number): void {
  if (asked === undefined || asked <= allowed || may(caller, "*")) return;
  throw new ApiError("forbidden", `A maxTurns above the agent's ${allowed} needs the grant "*".`);
}

/** What it takes to begin some work, and to go on with it later. */
export function actionsFor({ agent, tools }: { agent?: string; tools: string[] }): Action[] {
  const calls = tools.map((tool): Action => `call:${tool}`);
  return agent === undefined ? calls : [`run:${agent}`, ...calls];
}

export function suffice(grants: Caller["grants"], work: Parameters<typeof actionsFor>[0]): boolean {
  return actionsFor(work).every((action) => may({ grants }, action));
}

/** The check that logs ask for before work goes on after a wait or a crash. */
export function ownerRechecker(auth: Auth, { toolTimeoutMs }: Limits): Runtime["recheckOwner"] {
  return async (stored, work, env) => {
    const owner = await within(toolTimeoutMs, auth.refresh(stored, env));
    return owner && suffice(owner.grants, work) ? owner : undefined;
  };
}
