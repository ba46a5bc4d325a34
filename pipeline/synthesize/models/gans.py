"""The medGAN and corGAN baselines: a GAN whose generator feeds a pretrained autoencoder."""

import math
from abc import abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.synthesize.encoding.table import Encoded, Layout
from pipeline.synthesize.figures import TrainingFigures
from pipeline.synthesize.models.base import Batch
from pipeline.synthesize.models.baseline import EPOCHS, Baseline, descend, perceptron

_PRETRAINING_EPOCHS = 100
_LATENT, _HIDDEN = 64, 128
_CHANNELS = 8


class _Networks(NamedTuple):
    encoder: nn.Module
    decoder: nn.Module
    generator: nn.Module
    discriminator: nn.Module


class _LatentGAN(Baseline):
    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.encoder, self.decoder, self.generator, self.discriminator = self.networks()

    @abstractmethod
    def networks(self) -> _Networks: ...

    @property
    def judged_width(self) -> int:
        return 2 * self.row_width + self.classes

    def fit(self, train: Encoded, stop: Encoded) -> TrainingFigures:
        autoencoder = [*self.encoder.parameters(), *self.decoder.parameters()]
        pretraining = torch.optim.Adam(autoencoder, lr=5e-3, fused=True)
        for batch in self.batches(train, _PRETRAINING_EPOCHS, "autoencoder"):
            descend(pretraining, self.row_losses(batch).mean())
        self.encoder.eval()
        self.decoder.eval()
        forging, judging = (
            torch.optim.Adam(network.parameters(), lr=rate, betas=(0.5, 0.99), fused=True)
            for network, rate in ((self.generator, 2e-4), (self.discriminator, 1e-3))
        )
        for batch in self.batches(train, EPOCHS, "GAN"):
            labels = self.labels_of(batch)
            # Real rows pass the autoencoder too, or exact one-hots would give them away.
            with torch.no_grad():
                real = self.soften(self.decoder(self.encoder(self.flatten(batch))))
            fake = self.soften(self._forge(labels))
            mistakes = self._doubt(real, labels, 1) + self._doubt(fake.detach(), labels, -1)
            descend(judging, mistakes)
            descend(forging, self._doubt(fake, labels, 1))
        return TrainingFigures(steps=self.steps_for(EPOCHS), kept_step=self.steps_for(EPOCHS))

    def row_losses(self, batch: Batch) -> Tensor:
        return self.reconstruction_losses(self.decoder(self.encoder(self.flatten(batch))), batch)

    def generate_block(self, labels: Tensor) -> Batch:
        return self.draw_rows(self._forge(labels), labels)

    def _forge(self, labels: Tensor) -> Tensor:
        noise = torch.randn(len(labels), _LATENT, device=self.device)
        return self.decoder(self.generator(self.with_labels(noise, labels)))

    def _doubt(self, rows: Tensor, labels: Tensor, sign: int) -> Tensor:
        """The loss of calling rows real (1) or fake (-1). Each comes with its minibatch's average,
        which shows up a generator that repeats itself."""
        judged = torch.cat([rows, rows.mean(dim=0).expand_as(rows)], dim=1)
        verdicts = self.discriminator(self.with_labels(judged, labels))
        return functional.softplus(-sign * verdicts).mean()


class MedGAN(_LatentGAN):
    def networks(self) -> _Networks:
        return _Networks(
            encoder=nn.Sequential(nn.Linear(self.row_width, _LATENT), nn.Tanh()),
            decoder=nn.Linear(_LATENT, self.row_width),
            generator=perceptron(_LATENT + self.classes, _HIDDEN, _LATENT).append(nn.Tanh()),
            discriminator=perceptron(self.judged_width, _HIDDEN, _HIDDEN, 1),
        )


class CorGAN(_LatentGAN):
    def networks(self) -> _Networks:
        layers = min(max(round(math.log2(self.row_width)) - 4, 3), 6)
        return _Networks(
            encoder=_narrowing(self.row_width, _LATENT, layers, normalized=True).append(nn.Tanh()),
            decoder=_widening(_LATENT, self.row_width, layers),
            generator=_widening(_LATENT + self.classes, _LATENT, 3).append(nn.Tanh()),
            # Batch statistics would tell real batches from fake ones and teach it nothing.
            # The dense ending lets it relate columns that lie too far apart for a convolution.
            discriminator=_narrowing(self.judged_width, _HIDDEN, layers, normalized=False).extend(
                [nn.LeakyReLU(0.2), nn.Linear(_HIDDEN, 1)]
            ),
        )


def _narrowing(inputs: int, outputs: int, layers: int, normalized: bool) -> nn.Sequential:
    """Convolutions that each halve the length, then a linear layer."""
    network = nn.Sequential(nn.Unflatten(1, (1, inputs)))
    channels, length = 1, inputs
    for layer in range(1, layers + 1):
        network.append(nn.Conv1d(channels, layer * _CHANNELS, 3, stride=2, padding=1))
        channels, length = layer * _CHANNELS, math.ceil(length / 2)
        network.extend([nn.BatchNorm1d(channels)] * normalized + [nn.LeakyReLU(0.2)])
    return network.extend([nn.Flatten(), nn.Linear(channels * length, outputs)])


def _widening(inputs: int, outputs: int, layers: int) -> nn.Sequential:
    """A linear layer, convolutions that each double the length, and a linear layer."""
    channels, length = layers * _CHANNELS, math.ceil(outputs / 2**layers / 2)
    network = nn.Sequential(
        nn.Linear(inputs, channels * length), nn.Unflatten(1, (channels, length))
    )
    for layer in range(layers, 0, -1):
        fewer = max((layer - 1) * _CHANNELS, 4)
        widen = nn.ConvTranspose1d(channels, fewer, 4, stride=2, padding=1)
        network.extend([nn.BatchNorm1d(channels), nn.LeakyReLU(0.2), widen])
        channels, length = fewer, length * 2
    return network.extend([nn.Flatten(), nn.Linear(channels * length, outputs)])
