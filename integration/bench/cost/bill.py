"""A month's bill for one load, from the measured runs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from bench.cost import module, prices, units
from bench.cost.fleet import Run
from bench.cost.module import Size
from bench.cost.units import Requests

DAYS_KEPT = 30
# A sweep lists every manifest, and an expired day keeps its own.
LAKE_AGE_DAYS = 365
KEYS_PER_LIST = 1000
# For the astronomy recording: the OTLP of a file that was flushed for want of memory, over 3/8 of the buffer.
OTLP_PER_PACKED_BYTE = 3
# What a run of minutes does not reach, for one tenant and hour: twelve deletions of replaced files, each with a job and
# a commit, and the hour's last merge of up to 60 files with its index. A day's own work is less than one more of each.
LATER_WORK = Requests({"PUT": 12 + 5, "GET": 36 + 60 + 30, "DELETE": 12, "SQS": 13 * 6})


@dataclass(frozen=True)
class Load:
    title: str
    spans: int
    """Each second."""
    tenants: int
    run: str
    """The run in which a tenant sends as much as one of these."""
    sizes: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """The CPU units and MiB of the tasks for which the module's default is too small."""


GOAL = Load("50,000", 50_000, 40, "medium")
GOAL_PER_BILLION = 5
LOADS = (
    Load("Idle", 0, 4, "idle"),
    Load("1,000", 1000, 4, "small"),
    GOAL,
    Load(
        "1.65 million",
        1_650_000,
        40,
        "large",
        {"ingest": (4096, 8192), "compact": (4096, 8192), "rollup": (2048, 4096)},
    ),
)


@dataclass(frozen=True)
class Tasks:
    size: Size
    count: int

    @property
    def monthly(self) -> float:
        cpu, memory = prices.VCPU_HOUR[module.ARCHITECTURE], prices.MEMORY_GIB_HOUR[module.ARCHITECTURE]
        return self.count * (self.size.cpu * cpu + self.size.memory * memory) / 1024 * prices.HOURS


class Bill:
    def __init__(self, load: Load, runs: Mapping[str, Run]) -> None:
        self._busiest = max(runs.values(), key=lambda run: run.spans)
        self.load, self._idle, self._run = load, runs["idle"], runs[load.run]
        # The large run sends no gzip, so CPU and bytes come from the goal's.
        self._typical = runs[GOAL.run] if load.spans > GOAL.spans else self._run
        self._share = load.spans / self._typical.spans if load.spans else 1
        self.tasks = {role: self._tasks(role) for role in module.ROLES}

    @property
    def items(self) -> dict[str, float]:
        stored = self.load.spans * DAYS_KEPT * 86_400 * self._typical.stored_bytes_per_span
        logs = self._typical.log_bytes * self._share * prices.SECONDS / prices.GIB * prices.LOG_GIB
        alarms = module.ALARM_METRICS * prices.ALARM_METRIC_MONTH + module.CUSTOM_METRICS * prices.CUSTOM_METRIC_MONTH
        return {
            "Fargate tasks": sum(tasks.monthly for tasks in self.tasks.values()),
            "Storage": stored / prices.GIB * prices.STORED_GIB_MONTH,
            "Requests: journal": self._journal().monthly,
            "Requests: flushes": self._flushing().monthly,
            "Requests: compaction and rollups": self._background().monthly,
            "Requests: sweeps and empty polls": self._sweeping().monthly,
            "Load balancer: hours": prices.LOAD_BALANCER_MONTH,
            "Load balancer: capacity units": self._wire_gib * prices.CAPACITY_UNIT_HOUR,
            "Logs, metrics and alarms": logs + alarms,
        }

    @property
    def total(self) -> float:
        return sum(self.items.values())

    @property
    def per_billion(self) -> float:
        return self.total / (self.load.spans * prices.SECONDS / 1e9)

    @property
    def cross_zone(self) -> float:
        """For clients outside the VPC, which take any of the load balancer's zones."""
        return self._wire_gib * (1 - 1 / module.ZONES) * prices.CROSS_ZONE_GIB

    @property
    def _wire_gib(self) -> float:
        return self._typical.wire_bytes * self._share * prices.SECONDS / prices.GIB

    def _tasks(self, role: str) -> Tasks:
        size = module.default_size(role)
        if larger := self.load.sizes.get(role):
            size = replace(size, cpu=larger[0], memory=larger[1])
        at_rest = self._idle.cpu[role]
        cores = at_rest + max(self._typical.cpu[role] - at_rest, 0) * self._share
        return Tasks(size, max(size.min, math.ceil(cores / module.CPU_TARGET / (size.cpu / 1024))))

    def _journal(self) -> Requests:
        # A node skips a commit when nothing waits, which is rarer the more it is sent.
        is_whole = self._run.tenants == self.load.tenants
        return units.per_node(self._run if is_whole else self._busiest) * self.tasks["ingest"].count

    def _flushing(self) -> Requests:
        if not self.load.spans:
            return Requests({})
        ingest, run = self.tasks["ingest"], self._run
        measured = units.flushes(run) / run.tenants / run.nodes
        rate = measured
        if (self.load.tenants, ingest.count) != (run.tenants, run.nodes):
            otlp_bytes = self._typical.otlp_bytes * self._share
            by_time = units.flushes(self._typical) / self._typical.tenants / self._typical.nodes
            rate = max(by_time, otlp_bytes / ingest.count / _turnover(ingest.size))
        return units.per_tenant_and_node(run) * (rate / measured * self.load.tenants * ingest.count)

    def _background(self) -> Requests:
        if not self.load.spans:
            return Requests({})
        # Where the run's tenants sent less than the load's, more of them stand in.
        stand_ins = self.load.spans / (self._run.spans / self._run.tenants)
        return units.per_tenant(self._run, self._idle) * stand_ins + LATER_WORK * (self.load.tenants / 3600)

    def _sweeping(self) -> Requests:
        further_pages = self.load.tenants * LAKE_AGE_DAYS // KEYS_PER_LIST
        lists = Requests({"LIST": further_pages * self._idle.requests["compact LIST manifests"]})
        return (units.idle(self._idle) + lists) * self.tasks["compact"].count


def _turnover(ingest: Size) -> float:
    """The bytes of OTLP that a node short of memory takes between two flushes of one tenant.

    It flushes its fullest buffer when all of them reach 3/8 of their share. On average each is then half as full.
    """
    return 2 * min(ingest.memory_setting // 3, 512) * 2**20 * 3 / 8 * OTLP_PER_PACKED_BYTE
