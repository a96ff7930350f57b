"""The numbers in the thesis's tables."""

TABLE_1_COLUMNS = ("mean loss", "best loss", "standard deviation", "1st quartile", "median", "3rd quartile", "peaks")
TABLE_1 = {
    "plain": (497.20, 470.91, 40.60, 473.82, 476.72, 510.34, 3),
    "sharing": (384.38, 337.17, 31.65, 345.61, 388.74, 420.66, 2960),
    "dynamic": (304.03, 240.00, 46.51, 241.52, 318.11, 352.50, 2959),
}

# Mean test losses by methods 1 and 2 (Tables 3 to 5), for GA_SGD's variants and for SGD's epochs.
TEST_LOSS = {
    3: {
        "plain": (107.65, 117.69),
        "sharing": (101.25, 115.43),
        "dynamic": (102.80, 115.20),
        50_000: (105.57, 106.29),
        59_689: (102.68, 116.27),
    },
    7: {
        "plain": (1124.56, 1251.25),
        "sharing": (1121.21, 1321.89),
        50_000: (1134.58, 1222.65),
        59_689: (1157.40, 1363.72),
    },
    13: {"plain": (52.93, 169.91), "sharing": (47.63, 169.90), 50_000: (53.65, 168.59), 59_689: (53.91, 169.58)},
}
