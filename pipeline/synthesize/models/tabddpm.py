"""TabDDPM: one network denoises numbers (Gaussian diffusion) and categories (multinomial).

Numbers are rotated from data to noise, x = cos(angle) * data + sin(angle) * noise, and the network
predicts v = dx/d(angle). A category is replaced by an absorbing "masked" state, and the network
predicts the original. Time runs from 0 (data) to 1 (noise).
"""

import math
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.synthesize.encoding.table import Encoded, Layout
from pipeline.synthesize.figures import TrainingFigures
from pipeline.synthesize.models.base import Batch, Model, draw_levels
from pipeline.synthesize.models.recipe import Recipe
from pipeline.synthesize.models.training import train_until_memorizing

_RESIDUAL_LAYERS, _TIME_FEATURES = 2, 8
# Masking in the sampler's order trains what is used; masking at random guards against overfitting.
_ORDERED_SHARE = 0.3
_QUANTILE_KNOTS = 64
# Few rounds, so that a column which follows from another is not forced to disagree with it.
_CALIBRATION_ROUNDS = 4
_MAX_ROWS_FOR_LEVELS, _MAX_CHANCES_AT_ONCE = 16_384, 30_000_000
_RIGHT_ANGLE = math.pi / 2


class TabDDPM(Model):
    input_scales: Tensor
    mask_times: Tensor
    level_shifts: Tensor
    knots: Tensor

    def __init__(self, layout: Layout, recipe: Recipe | None = None) -> None:
        super().__init__(layout)
        self.recipe = recipe or Recipe.for_table(layout)
        width, slots, numbers = self.recipe.width, len(self.owners), layout.numeric_count
        self.first = nn.Linear(slots + numbers + _TIME_FEATURES, width)
        self.hidden = nn.ModuleList(nn.Linear(width, width) for _ in range(_RESIDUAL_LAYERS))
        self.last = nn.Linear(width, slots + numbers)
        with torch.no_grad():  # Start as the model in which columns are independent.
            self.last.weight.zero_()
            self.last.bias.copy_(torch.cat([self.shares.log(), torch.zeros(numbers)]))
        # Seeing a level that nearly all rows have says little; at full size it would be noise.
        scales = (3 * (1 - self.shares).sqrt()).clamp(max=1)
        self.register_buffer("input_scales", scales, persistent=False)
        self.register_buffer("mask_times", self._mask_times(), persistent=False)
        self.register_buffer("level_shifts", torch.zeros(slots))
        self.register_buffer("knots", _normal_knots().repeat(numbers, 1))

    def fit(self, train: Encoded, stop: Encoded) -> TrainingFigures:
        figures = train_until_memorizing(self, self.recipe, train, stop)
        self._calibrate()
        return figures

    def row_losses(self, batch: Batch) -> Tensor:
        levels, data = batch.levels, torch.special.ndtri(batch.quantiles)
        time = torch.rand(len(levels), 1, device=self.device)
        noise, angle = torch.randn_like(data), time * _RIGHT_ANGLE
        noisy = angle.cos() * data + angle.sin() * noise
        velocity = angle.cos() * noise - angle.sin() * data
        masked = self._draw_masks(time)
        shown = self.one_hot(levels, 1 - masked) * self.input_scales
        state = self._trunk(self.first(torch.cat([shown, noisy, _time_features(time)], dim=1)))
        outputs = torch.addmm(self.last.bias[:, None], self.last.weight, state.T)
        logits, predicted = outputs.split([len(self.owners), data.shape[1]])
        # Summed, not averaged: averaging starves each column of a wide table.
        categorical = (self.cross_entropy(logits, levels) * masked.T).sum(dim=0)
        return categorical + (predicted - velocity.T).square().sum(0)

    def generate_block(self, labels: Tensor) -> Batch:
        levels, numbers = self._denoise(labels)
        knots, normal = self.knots, _normal_knots().to(self.device)
        numbers = numbers.T.contiguous()
        upper = torch.searchsorted(knots, numbers).clamp(1, len(normal) - 1)
        low, high = knots.gather(1, upper - 1), knots.gather(1, upper)
        within = (numbers - low) / (high - low).clamp(min=1e-6)
        return Batch(levels, torch.special.ndtr(normal[upper - 1].lerp(normal[upper], within)).T)

    def _trunk(self, embedded: Tensor) -> Tensor:
        state = functional.silu(embedded)
        for layer in self.hidden:
            state = state + functional.silu(layer(state))
        return state

    def _draw_masks(self, time: Tensor) -> Tensor:
        """1 where a variable is masked. Rows follow the sampler's order or a random one."""
        shuffled = torch.rand(len(time), len(self.offsets), device=self.device)
        in_order = torch.rand_like(time) < _ORDERED_SHARE
        masked = (torch.where(in_order, self.mask_times, shuffled) < time).float()
        if self.layout.label is not None:
            masked[:, self.layout.label] = 0
        return masked

    @cached_property
    def _unmasked_at_step(self) -> list[list[int]]:
        """The variables to draw at each step. Those drawn together cannot agree with each other,
        so the most informative ones get a step each."""
        entropy = [-sum(p * math.log(p) for p in shares if p) for shares in self.layout.shares]
        order = sorted(range(len(entropy)), key=lambda variable: -round(entropy[variable], 4))
        order = [variable for variable in order if variable != self.layout.label]
        steps = self.recipe.sampling_steps
        return [order[step::steps] for step in range(steps)]

    def _mask_times(self) -> Tensor:
        times = torch.zeros(len(self.offsets))
        for step, variables in enumerate(self._unmasked_at_step):
            times[variables] = 1 - (step + 1) / self.recipe.sampling_steps
        return times

    def _denoise(self, labels: Tensor, calibrating: bool = False) -> tuple[Tensor, Tensor]:
        """The reverse process. A drawn level never changes, so it is embedded only once."""
        slots, count, steps = (
            len(self.owners),
            self.layout.numeric_count,
            self.recipe.sampling_steps,
        )
        of_levels, of_numbers, of_time = self.first.weight.T.split([slots, count, _TIME_FEATURES])
        of_levels = (of_levels * self.input_scales[:, None]).contiguous()
        times = 1 - (torch.arange(steps, device=self.device)[:, None] + 0.5) / steps
        embedded_times = torch.addmm(self.first.bias, _time_features(times), of_time)
        levels = labels.new_zeros(len(self.offsets), len(labels))
        numbers = torch.randn(len(labels), count, device=self.device)
        embedded = numbers.new_zeros(len(labels), self.recipe.width)
        if self.layout.label is not None:
            levels[self.layout.label] = labels
            embedded += of_levels[self.slots_of(self.layout.label)].index_select(0, labels)
        velocity, turn = torch.zeros_like(numbers), _RIGHT_ANGLE / steps
        for variables, embedded_time in zip(self._unmasked_at_step, embedded_times, strict=True):
            # The midpoint rule, with the last step's velocity standing in for a second pass.
            midpoint = numbers - turn / 2 * velocity
            state = self._trunk((embedded + embedded_time).addmm_(midpoint, of_numbers))
            velocity = functional.linear(state, self.last.weight[slots:], self.last.bias[slots:])
            numbers -= turn * velocity
            for variable in variables:
                own = self.slots_of(variable)
                levels[variable] = draw_levels(self._chances(state, own, calibrating))
                embedded += of_levels[own].index_select(0, levels[variable])
        return levels.T, numbers

    def _chances(self, state: Tensor, own: slice, calibrating: bool) -> Tensor:
        logits = torch.addmm(self.last.bias[own, None], self.last.weight[own], state.T)
        shifts = self.level_shifts[own, None]
        for _ in range(_CALIBRATION_ROUNDS if calibrating else 0):
            drawn = (logits + shifts).softmax(dim=0).mean(dim=1).clamp(min=1e-9)
            shifts += (self.shares[own] / drawn).log()[:, None]
        return (logits + shifts).softmax(dim=0)

    @torch.no_grad()
    def _calibrate(self) -> None:
        """Shift each level's odds and bend each number's scale until the columns' own
        distributions come out right. A trained network misses them by a percent or two."""
        labels = self.draw_labels(self.recipe.calibration_rows).to(self.device)
        rows = min(_MAX_ROWS_FOR_LEVELS, _MAX_CHANCES_AT_ONCE // max(self.layout.sizes, default=1))
        self._denoise(labels[:rows], calibrating=True)
        if not self.layout.numeric_count:
            return
        blocks = [self._denoise(block) for block in self.in_blocks(labels)]
        levels, numbers = (torch.cat(parts) for parts in zip(*blocks, strict=True))
        marks = torch.special.ndtr(_normal_knots()).to(self.device)
        for variable, switch in enumerate(self.layout.switches):
            drawn = numbers[:, variable]
            if switch is not None:
                drawn = drawn[levels[:, switch] == self.layout.sizes[switch] - 1]
            if len(drawn) >= _QUANTILE_KNOTS:
                self.knots[variable] = drawn.quantile(marks)


def _time_features(time: Tensor) -> Tensor:
    return torch.cos(time * math.pi * torch.arange(1, _TIME_FEATURES + 1, device=time.device))


def _normal_knots() -> Tensor:
    return torch.linspace(-2.8, 2.8, _QUANTILE_KNOTS)
