"""List prices in us-east-1, in US dollars. docs/cost.md says where each is from."""

HOURS = 730
SECONDS = HOURS * 3600
GIB = 2**30

STORED_GIB_MONTH = 0.023
_WRITE, _READ, _SQS = 5e-6, 0.4e-6, 0.4e-6
VCPU_HOUR = {"x86_64": 0.04048, "arm64": 0.03238}
MEMORY_GIB_HOUR = {"x86_64": 0.004445, "arm64": 0.00356}
LOAD_BALANCER_MONTH = 16.43
NAT_MONTH = 32.85

# One capacity unit carries a GiB an hour. Its other limits, on connections and rules, are not reached first.
CAPACITY_UNIT_HOUR = 0.008
# A cent on each side.
CROSS_ZONE_GIB = 0.02
# Taking it in, and keeping it for a month.
LOG_GIB = 0.50 + 0.03
ALARM_METRIC_MONTH = 0.10
CUSTOM_METRIC_MONTH = 0.30
ADDRESS_MONTH = 0.005 * HOURS

_REQUESTS = {"PUT": _WRITE, "COPY": _WRITE, "LIST": _WRITE, "GET": _READ, "DELETE": 0, "SQS": _SQS}
KINDS = tuple(_REQUESTS)


def monthly(kind: str, per_second: float) -> float:
    return _REQUESTS[kind] * per_second * SECONDS
