"""The neighbor index for a population in which many pairs are near: it computes distances in tiles, on demand."""

import numpy as np

from ..codegen.compiler import jit_kernel, jit_subroutine
from ..codegen.layout import BLOCK_SIZE, TILE_SIZE, allocate_aligned, round_up
from ..codegen.pair_tiles import add_squared_distances
from ..codegen.pointers import Pointer, get_pointer
from ..codegen.threads import run_in_parallel, run_on_row_slices

PAIRS_PER_TILE = TILE_SIZE * TILE_SIZE
ROWS_PER_BAND = 64  # rows that stay in cache while they are compared with all others
MAX_PART_COUNT = 8  # parallel tasks that the pairs are split into
FIXED_POINT_ONE = 2.0**40  # niche counts are summed in fixed point, so the order of additions does not matter


class DenseNeighborIndex:
    """Sums the squared differences in the order of `columns`, and stops once a distance exceeds `radius`.

    Only the rows of `population` that are listed in `candidates` may have a neighbor.
    """

    def __init__(self, population: np.ndarray, columns: np.ndarray, radius: float, candidates: np.ndarray) -> None:
        self._individual_count, dimension = population.shape
        self._radius = radius
        self._candidates = candidates
        self._row_by_individual = np.full(self._individual_count, -1)
        self._row_by_individual[candidates] = np.arange(len(candidates))
        with np.errstate(all="ignore"):
            cutoff = np.nextafter(np.float32(radius * radius), np.float32(np.inf))
        self._tile_template = np.full(2 * PAIRS_PER_TILE, cutoff)  # a tile's squared distances, then their cutoff
        panel_count = round_up(dimension, BLOCK_SIZE) // BLOCK_SIZE
        self._panels = allocate_aligned(panel_count, round_up(len(candidates), TILE_SIZE), BLOCK_SIZE)
        self._panels[-1] = self._panels[:, len(candidates) :] = 0

        def fill_rows(rows: slice) -> None:
            _fill_panels(self._panels, population, candidates, columns, rows.start, rows.stop)

        run_on_row_slices(fill_rows, len(candidates), cost=len(candidates) * dimension * 8)

    def find_neighbors(self, individual: int) -> np.ndarray:
        """Return the sorted indices of those closer than the radius to `individual`, itself included."""
        row = int(self._row_by_individual[individual])
        if row < 0:
            return np.array([individual])
        is_near, tile = self._allocate_buffers()
        _flag_near_pairs(is_near, self._panels, row // TILE_SIZE * TILE_SIZE, is_near.shape[1], self._radius, tile)
        is_near[row % TILE_SIZE, row] = True
        return self._candidates[is_near[row % TILE_SIZE, : len(self._candidates)]]

    def compute_niche_counts(self, alpha: float, earlier_only: bool = False) -> np.ndarray:
        """Return each individual's sum of 1 - (distance / radius)^alpha over its neighbors and itself.

        If `earlier_only`, only the neighbors with a lower index count.
        """
        row_count = len(self._candidates)
        part_count = min(MAX_PART_COUNT, -(-row_count // ROWS_PER_BAND))
        sums = np.zeros((part_count, row_count), np.int64)

        def sum_part(part: int) -> None:
            tile = self._tile_template.copy()
            _add_sharing(sums[part], self._panels, part, part_count, self._radius, float(alpha), not earlier_only, tile)

        run_in_parallel(sum_part, part_count, cost=row_count**2 * BLOCK_SIZE)
        niche_counts = np.ones(self._individual_count)
        niche_counts[self._candidates] += sums.sum(axis=0) / FIXED_POINT_ONE
        return niche_counts

    def compute_cleared_mask(self, capacity: int) -> np.ndarray:
        """Return, for a population sorted best first, whether each individual lies in a better one's full niche."""
        vacancies = np.full(len(self._candidates), min(capacity, self._individual_count) - 1, np.int64)
        _clear_niches(vacancies, self._panels, self._radius, *self._allocate_buffers())
        is_cleared = np.zeros(self._individual_count, bool)
        is_cleared[self._candidates] = vacancies < 0
        return is_cleared

    def _allocate_buffers(self) -> tuple[np.ndarray, np.ndarray]:
        return np.empty((TILE_SIZE, self._panels.shape[1]), np.bool_), self._tile_template.copy()


@jit_kernel
def _fill_panels(
    panels: np.ndarray, population: np.ndarray, candidates: np.ndarray, columns: np.ndarray, start: int, stop: int
) -> None:
    """Copy candidates[start:stop] into `panels` (panels, rows, BLOCK_SIZE), in the order of `columns`."""
    dimension = len(columns)
    for i in range(start, stop):
        individual = get_pointer(population, candidates[i] * dimension)
        for p in range(len(panels)):
            row = get_pointer(panels, (p * panels.shape[1] + i) * BLOCK_SIZE)
            panel_columns = get_pointer(columns, p * BLOCK_SIZE)
            for k in range(min(BLOCK_SIZE, dimension - p * BLOCK_SIZE)):
                row[k] = individual[panel_columns[k]]


@jit_subroutine
def count_next_panels(summed_count: int, panel_count: int) -> int:
    """Return how many panels to sum before the next comparison with the radius. The count doubles each time."""
    return min(max(summed_count, 1), panel_count - summed_count)


@jit_subroutine
def compute_sharing(squared_distance: np.float32, radius: float, alpha: float) -> int:
    """Return the sharing function 1 - (distance / radius)^alpha in fixed point."""
    ratio = np.sqrt(np.float64(squared_distance)) / radius
    return int(FIXED_POINT_ONE * (1 - (ratio if alpha == 1 else ratio**alpha)))


@jit_subroutine
def _measure_tile(tile: Pointer, panels: Pointer, panel_count: int, panel_stride: int, i: int, j: int) -> bool:
    """Set `tile` to the squared distances between the TILE_SIZE rows from `i` and those from `j`, and return True.

    Return False as soon as no partial sum is below the cutoff.
    """
    for pair in range(PAIRS_PER_TILE):
        tile[pair] = 0
    summed_count = 0
    while summed_count < panel_count:
        next_count = count_next_panels(summed_count, panel_count)
        panel = get_pointer(panels, summed_count * panel_stride)
        a, b = get_pointer(panel, i * BLOCK_SIZE), get_pointer(panel, j * BLOCK_SIZE)
        if not add_squared_distances(tile, a, b, next_count, panel_stride, get_pointer(tile, PAIRS_PER_TILE)):
            return False
        summed_count += next_count
    return True


@jit_kernel
def _flag_near_pairs(
    is_near: np.ndarray, panels: np.ndarray, i: int, stop: int, radius: float, tile: np.ndarray
) -> None:
    """Set is_near[r, b] to whether rows i + r and b are within `radius`, for all b < stop."""
    squared_radius, panel_stride = radius * radius, panels.shape[1] * BLOCK_SIZE
    is_near[:, :stop] = False
    for j in range(0, stop, TILE_SIZE):
        if _measure_tile(get_pointer(tile, 0), get_pointer(panels, 0), len(panels), panel_stride, i, j):
            for pair in range(PAIRS_PER_TILE):
                is_near[pair // TILE_SIZE, j + pair % TILE_SIZE] = tile[pair] < squared_radius


@jit_kernel
def _add_sharing(
    sums: np.ndarray,
    panels: np.ndarray,
    part: int,
    part_count: int,
    radius: float,
    alpha: float,
    is_symmetric: bool,
    tile: np.ndarray,
) -> None:
    """Add the sharing of each pair (a, b < a), with a in this part's bands, to sums[a]; if `is_symmetric`, to both."""
    squared_radius, panel_stride = radius * radius, panels.shape[1] * BLOCK_SIZE
    for start in range(part * ROWS_PER_BAND, len(sums), part_count * ROWS_PER_BAND):
        stop = min(start + ROWS_PER_BAND, len(sums))
        for j in range(0, stop, TILE_SIZE):
            for i in range(max(start, j), stop, TILE_SIZE):
                if not _measure_tile(get_pointer(tile, 0), get_pointer(panels, 0), len(panels), panel_stride, i, j):
                    continue
                for pair in range(PAIRS_PER_TILE):
                    a, b = i + pair // TILE_SIZE, j + pair % TILE_SIZE
                    if tile[pair] < squared_radius and b < a < stop:
                        sharing = compute_sharing(tile[pair], radius, alpha)
                        sums[a] += sharing
                        sums[b] += sharing * is_symmetric


@jit_kernel
def _clear_niches(
    vacancies: np.ndarray, panels: np.ndarray, radius: float, is_near: np.ndarray, tile: np.ndarray
) -> None:
    """Update vacancies[b], the number of individuals that b's niche still admits. It becomes -1 if b is cleared."""
    for i in range(0, len(vacancies), TILE_SIZE):
        _flag_near_pairs(is_near, panels, i, i + TILE_SIZE, radius, tile)
        for a in range(i, min(i + TILE_SIZE, len(vacancies))):
            for b in range(a):
                if is_near[a - i, b] and vacancies[b] >= 0:
                    if vacancies[b] == 0:
                        vacancies[a] = -1
                        break
                    vacancies[b] -= 1
