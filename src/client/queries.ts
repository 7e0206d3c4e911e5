// The filters of the lists that span sessions.

import type { CallStatus, RunStatus, UsageGrouping } from "../api/types.ts";

type Query = {
  /** Another caller's ID, for an auditor. */
  owner?: string;
  /** For an operator. Empty means those who have none. */
  tenant?: string;
  /** A time, or a day of UTC such as `2027-01-31`. */
  since?: string | Date;
};

type Until = {
  /** Up to the end of this day, or to just before this time. */
  until?: string | Date;
};

export type SessionQuery = Query & {
  agent?: string;
  status?: RunStatus;
  /** Words that are all in the title. */
  q?: string;
};

export type HistoryQuery = Query &
  Until & {
    /** A name, or the start of one and `*`. */
    tool?: string;
    status?: CallStatus;
    decidedBy?: string;
  };

export type UsageQuery = Query & Until & { by?: UsageGrouping; agent?: string; model?: string };
