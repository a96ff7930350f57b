"""Orders the tests: headline findings first, then the other claims by ascending cost."""

import math
from collections import defaultdict
from collections.abc import Mapping
from itertools import islice, zip_longest

import pytest

from . import marker


def sort_items(items: list[pytest.Item], queue_count: int, costs: Mapping[str, float]) -> list[pytest.Item]:
    """Return `items` in execution order.

    xdist's work stealing cuts the list into `queue_count` equal parts, and an idle worker steals from the end of
    another's part. So each part starts with its fraction of the headlines, then of the claims that are in `costs`.
    """
    findings = _group_by_finding(items, costs)
    headlines_by_finding = [list(filter(marker.is_headline, cases)) for cases in findings]
    # Round-robin, so that every headline finding has a verdict early.
    headlines = [item for batch in zip_longest(*headlines_by_finding) for item in batch if item]
    items_with_cost = [item for cases in findings for item in cases if item.nodeid in costs]
    prioritized = list(dict.fromkeys(headlines + items_with_cost))
    prioritized_set = set(prioritized)
    remaining_items = (item for item in items if item not in prioritized_set)
    ordered: list[pytest.Item] = []
    for remaining_queue_count in range(queue_count, 0, -1):
        queue_size = (len(items) - len(ordered)) // remaining_queue_count
        queue_head = prioritized[remaining_queue_count - 1 :: queue_count]
        ordered += [*queue_head, *islice(remaining_items, queue_size - len(queue_head))]
    return ordered


def _group_by_finding(items: list[pytest.Item], costs: Mapping[str, float]) -> list[list[pytest.Item]]:
    """Return each finding's cases by ascending cost, and the findings by ascending cost of their costliest case."""

    def get_cost(item: pytest.Item) -> float:
        return costs.get(item.nodeid, math.inf)

    by_finding = defaultdict(list)
    for item in filter(marker.is_claim, items):
        by_finding[item.nodeid.partition("[")[0]].append(item)
    return sorted((sorted(cases, key=get_cost) for cases in by_finding.values()), key=lambda cases: get_cost(cases[-1]))
