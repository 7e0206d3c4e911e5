import json
import re

import schemathesis


@schemathesis.hook
def filter_case(_context, case):
    query = case.query or {}
    # An empty parameter, as a form sends it, counts as none.
    if "" in query.values():
        return False
    # These streams end only when they are asked to.
    if case.path in ("/changes", "/sessions/{sessionId}/events"):
        return query.get("until") not in (None, "deleted")
    # Any JSON may be a run's context, but a number that would lose digits is rightly refused.
    return not re.search(r"(?<![\d.])\d{16,}(?![\d.])", json.dumps(case.body, default=str))
