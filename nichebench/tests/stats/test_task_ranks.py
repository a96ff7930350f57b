"""Ranks and tests with the tasks as the sample."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from nichebench.stats import task_ranks
from nichebench.stats.aggregates import Scores
from nichebench.stats.layout import TaskLayout
from nichebench.stats.ranks import SIGNED_RANK_TEST

pytestmark = pytest.mark.filterwarnings("error")


def test_ranking_matches_friedman_test():
    scores = np.random.default_rng(0).integers(4, size=(4, 14, 1)).astype(float)
    ranking = task_ranks.rank_algorithms(list(map(Scores.from_tasks, scores)))
    assert ranking.mean_ranks == pytest.approx(stats.rankdata(-scores[..., 0], axis=0).mean(axis=1))
    assert ranking.friedman_p == pytest.approx(stats.friedmanchisquare(*scores[..., 0]).pvalue)


def test_means_that_differ_by_rounding_get_tied_ranks():
    scores = [Scores.from_tasks([np.array(runs)]) for runs in ([0.1, 0.2, 0.3], [0.2, 0.2, 0.2])]
    assert task_ranks.rank_algorithms(scores).mean_ranks == [1.5, 1.5]


def test_wilcoxon_test_matches_scipy():
    a, b = np.random.default_rng(0).normal(size=(2, 20, 3))
    result = task_ranks.run_wilcoxon_test(Scores.from_tasks(a + 0.5), Scores.from_tasks(b))
    assert result.p == pytest.approx(stats.wilcoxon(a.mean(axis=1) + 0.5, b.mean(axis=1)).pvalue)
    assert result.is_higher


def test_signed_ranks_of_all_tasks_equal_those_of_each():
    a, b = np.random.default_rng(0).integers(5, size=(2, 30)) / 10
    a[3] = a[12] = b[12] = np.inf
    layout = TaskLayout(((9, 9), (1, 1), (20, 20)))
    expected = [SIGNED_RANK_TEST.compute_statistic(*task) for task in layout.split_samples(a, b)]
    assert SIGNED_RANK_TEST.compute_task_statistics(a, b, layout) == expected


@pytest.mark.parametrize("seed", range(5))
def test_cliques_join_exactly_the_given_pairs(seed):
    upper = np.triu(np.random.default_rng(seed).random((9, 9)) < 0.6, 1)
    pairs = {pair for clique in task_ranks.find_cliques(upper | upper.T) for pair in combinations(clique, 2)}
    assert pairs == set(zip(*upper.nonzero(), strict=True))
