"""Torch modules that the compiled kernels do not support."""

from torch import nn


class ResidualMLP(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.out = nn.Linear(12, 48), nn.Linear(48, 1)
        self.block = nn.Sequential(nn.LayerNorm(48), nn.Linear(48, 48), nn.Mish(), nn.Dropout(0.1))

    def forward(self, x):
        x = self.first(x)
        return self.out(x + self.block(x))


class RecurrentNetwork(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.out = nn.GRU(3, 16, batch_first=True), nn.Linear(16, 1)

    def forward(self, x):
        return self.out(self.cell(x)[0][:, -1])


def build_transformer():
    encoder = nn.TransformerEncoderLayer(16, 2, 32, dropout=0, batch_first=True)
    return nn.Sequential(nn.Linear(4, 16), encoder, nn.Flatten(), nn.Linear(96, 1))


def build_normalized_cnn():
    features = nn.Conv2d(1, 8, 3, padding=1), nn.GroupNorm(2, 8), nn.ReLU(), nn.Conv2d(8, 8, 3, dilation=2), nn.ReLU()
    return nn.Sequential(*features, nn.Flatten(), nn.Linear(128, 10))


# Each value is (module factory, sample shape, sample count).
MODULES = {
    "a residual MLP with LayerNorm and dropout": (ResidualMLP, (12,), 2000),
    "a GRU": (RecurrentNetwork, (8, 3), 640),
    "a transformer layer": (build_transformer, (6, 4), 640),
    "a CNN with GroupNorm and dilation": (build_normalized_cnn, (1, 8, 8), 900),
}
