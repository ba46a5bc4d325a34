"""The variational autoencoder baseline: two hidden layers of 128 each way."""

import torch
from torch import Tensor

from pipeline.synthesize.encoding.table import Encoded, Layout
from pipeline.synthesize.figures import TrainingFigures
from pipeline.synthesize.models.base import Batch
from pipeline.synthesize.models.baseline import EPOCHS, Baseline, descend, perceptron

_HIDDEN, _LATENT = 128, 16


class VAE(Baseline):
    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.encoder = perceptron(self.row_width, _HIDDEN, _HIDDEN, 2 * _LATENT)
        self.decoder = perceptron(_LATENT + self.classes, _HIDDEN, _HIDDEN, self.row_width)

    def fit(self, train: Encoded, stop: Encoded) -> TrainingFigures:
        optimizer = torch.optim.Adam(self.parameters(), fused=True)
        for batch in self.batches(train, EPOCHS, "VAE"):
            descend(optimizer, self.row_losses(batch).mean())
        return TrainingFigures(steps=self.steps_for(EPOCHS), kept_step=self.steps_for(EPOCHS))

    def row_losses(self, batch: Batch) -> Tensor:
        mean, log_variance = self.encoder(self.flatten(batch)).chunk(2, dim=1)
        latent = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        outputs = self.decoder(self.with_labels(latent, self.labels_of(batch)))
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum(dim=1) / 2
        return self.reconstruction_losses(outputs, batch) + divergence

    def generate_block(self, labels: Tensor) -> Batch:
        latent = torch.randn(len(labels), _LATENT, device=self.device)
        return self.draw_rows(self.decoder(self.with_labels(latent, labels)), labels)
