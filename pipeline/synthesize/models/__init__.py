"""The generative models, by the names that `--model` takes."""

from collections.abc import Callable

from pipeline.synthesize.encoding.table import Layout
from pipeline.synthesize.models.base import Model
from pipeline.synthesize.models.gans import CorGAN, MedGAN
from pipeline.synthesize.models.tabddpm import TabDDPM
from pipeline.synthesize.models.vae import VAE

MODELS: dict[str, Callable[[Layout], Model]] = {
    "tabddpm": TabDDPM,
    "vae": VAE,
    "medgan": MedGAN,
    "corgan": CorGAN,
}
