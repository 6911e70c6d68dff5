"""What the Terraform module deploys by default."""

import re
from dataclasses import dataclass

from harness.paths import REPOSITORY

ROLES = ("ingest", "compact", "rollup", "gateway")
CPU_TARGET = 0.6
# Six of the module's own, two for each CPU policy, and two on two metrics for each backlog policy.
ALARM_METRICS = 6 + 4 * 2 + 2 * 2 * 2
CUSTOM_METRICS = 1
HEALTH_CHECK_SECONDS = 10
ZONES = 2

_VARIABLES = (REPOSITORY / "terraform/variables.tf").read_text()
ARCHITECTURE: str = re.findall(r'variable "architecture" {.*?default\s*= "(\w+)"', _VARIABLES, re.DOTALL)[0]


@dataclass(frozen=True)
class Size:
    """An entry of the module's `workers`."""

    cpu: int
    memory: int
    min: int
    max: int

    @property
    def memory_setting(self) -> int:
        """The MiB that the module gives as `--memory`."""
        return self.memory * 3 // 4


def default_size(role: str) -> Size:
    [line] = re.findall(rf"^\s*{role}\s*= optional\(object.*", _VARIABLES, re.MULTILINE)
    return Size(**{name: int(value) for name, value in re.findall(r"(\w+) = optional\(number, (\d+)\)", line)})
