"""A node's health in Prometheus's terms. No name is a label, so the series are few and fixed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from lightbin.node.http.messages import Health

if TYPE_CHECKING:
    from lightbin.node.driver.status import Traffic


@dataclass(frozen=True)
class NodeMetrics(Collector):
    health: Health
    traffic: Traffic

    def collect(self) -> Iterator[Metric]:
        health, traffic = self.health, self.traffic
        for name, meaning, value in (
            ("healthy", "1 if the node's status lists no problem", int(not health.problems)),
            ("epoch", "The current epoch", health.epoch),
            ("height", "Blocks sealed in this epoch", health.height),
            ("round", "Rounds sealed in this epoch", health.round),
            ("members", "Members in this epoch", health.members),
            ("sealers", "Sealers in this epoch", health.sealers),
            ("tolerance", "Sealers that may be offline or dishonest", health.tolerance),
            ("linked_members", "Members heard on a link that is up", len(health.linked)),
            ("awaited_members", "Members whose post the open round lacks", len(health.waiting_for)),
            ("unheard_sealers", "Sealers for whom sealing is stuck", len(health.unheard_sealers)),
            ("unsealed_changes", "This node's changes that are queued", health.unsealed),
            ("objects", "Objects that are not retired", health.objects),
            ("questions", "Probes that wait for an answer", health.questions),
        ):
            yield GaugeMetricFamily(f"lightbin_{name}", meaning, value)
        for name, meaning, value in (
            ("sent_bytes", "Bytes of frames sent to peers", traffic.bytes_sent),
            ("received_bytes", "Bytes of frames received from peers", traffic.bytes_received),
            ("violations", "Members' links ended for a breach of protocol", traffic.violations),
            ("refused_posts", "Posts that were not taken", traffic.refused_posts),
        ):
            yield CounterMetricFamily(f"lightbin_{name}", meaning, value)
