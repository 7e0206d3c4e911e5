import { ApiError } from "../api/errors.ts";
import type { PageRequest } from "../api/paging.ts";
import type { Answers, HistoryEntry, Page } from "../api/types.ts";
import { type Caller, may } from "../auth/grants.ts";
import { reachOf } from "../auth/tenants.ts";
import type { Scope } from "../catalog/context.ts";
import type { HistoryFilter } from "../directory/history.ts";
import { listHistory, listUsage } from "../directory/lists.ts";
import type { UsageQuery } from "../directory/usage.ts";
import { fullModelName } from "../models/models.ts";
import type { Runtime } from "../sessions/jobs/shared.ts";
import { demand, isForToolsOnly, ownerToList, visibleCalls } from "./access.ts";

const TOOL_FILTER = /^[\w.-]*\*?$/;

/** As in `reachOf`. */
interface ForTenant {
  tenant?: string;
}

export class History {
  readonly #runtime: Runtime;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** Changes, and calls that waited, newest first. Each is as visible as its call. */
  calls(
    scope: Scope,
    { tenant, ...filter }: HistoryFilter & ForTenant,
    page: PageRequest,
  ): Promise<Page<"calls", HistoryEntry>> {
    if (!TOOL_FILTER.test(filter.tool ?? "")) {
      const message = "tool must be one name, or the start of one and *, such as orders.*";
      throw new ApiError("invalid_request", message);
    }
    // A tool that has been removed still has its history, so any name will do.
    const tool = filter.tool && (this.#runtime.catalog.find(filter.tool)?.name ?? filter.tool);
    return listHistory(scope.env, { ...filter, tool, visible: visibleCalls(scope, tenant) }, page);
  }

  /** The caller's own. An auditor gets that of all in its reach. */
  usage(
    scope: Scope,
    { tenant, ...filter }: ForTenant & Omit<UsageQuery, "reach" | "prices">,
    cursor?: string,
  ): Promise<Answers["UsageReport"]> {
    const owner = ownerToList(scope.caller, filter.owner);
    const { prices } = this.#runtime;
    demandWholeCaller(scope.caller);
    if (filter.by === "tool" && (filter.agent || filter.model)) {
      throw new ApiError("invalid_request", "by=tool cannot be narrowed to an agent or a model.");
    }
    const model = filter.model && fullModelName(filter.model);
    return listUsage(
      scope.env,
      { ...filter, owner, model, prices, reach: reachOf(scope, tenant) },
      cursor,
    );
  }

  /** The caller's own. What its tenant has spent is for an auditor, as in `usage`. */
  async budgets({ caller, env }: Scope): Promise<Answers["BudgetList"]> {
    demandWholeCaller(caller);
    const balances = (await this.#runtime.budgets?.balances(caller, env)) ?? [];
    return { budgets: balances.filter(({ of }) => of === "owner" || may(caller, "audit")) };
  }
}

/** A token that may only call tools has the ID of someone who may have done much more. */
function demandWholeCaller(caller: Caller): void {
  if (isForToolsOnly(caller)) demand(caller, "audit");
}
