"""The most probable hyperparameters, by Newton's method on GPy's marginal likelihood.

The curvature is Gilmour, Thompson and Cullis's average information, Hᵢⱼ = ½ (Kᵢα)ᵀ K⁻¹ (Kⱼα), where α = K⁻¹y and
Kᵢ = ∂K/∂θᵢ. It costs little more than the gradient, and takes a fifth of the steps of a method that has only that.
"""

from functools import cached_property

import numpy as np
from GPy.inference.latent_function_inference import ExactGaussianInference
from GPy.likelihoods import Gaussian
from scipy.linalg import lapack

from emulator.core.arrays import FloatArray
from emulator.gp.hyperparameters import JITTER, Hyperparameters

_INFERENCE, _LIKELIHOOD = ExactGaussianInference(), Gaussian()
_UNIT = 2.0**20  # outputs go to GPy this much larger, or the 1e-8 that it adds would be a good emulator's whole error
_SETTLED = 0.003  # the gain in log probability, for each run, that is not worth four more steps
# How far one step may go. Mixing must lag behind the rates, or it takes up what they should drop, and stalls.
_STRIDES = {"noise": 4.0, "trend": 3.0, "variance": 2.0, "rates": 0.7, "warp": 0.3, "mixing": 0.08}


class Fit:
    """Hyperparameters, and what follows from them for standardised inputs `t` and outputs `y`, a column each."""

    def __init__(self, parameters: Hyperparameters, t: FloatArray, y: FloatArray) -> None:
        self.parameters, self.t, self.y = parameters, t, y
        kernel = self.kernel = parameters.kernel()
        u = self._u = kernel.warped(t)
        self._arguments = [term.left(u) @ term.right(u) for term in kernel.terms]
        self._correlations = [term.correlation(s.copy()) for term, s in zip(kernel.terms, self._arguments, strict=True)]
        plane = self._plane = np.concatenate([u, np.ones((len(u), 1))], axis=1)
        covariance = (_UNIT**2 * kernel.trend * plane) @ plane.T
        for term, correlation in zip(kernel.terms, self._correlations, strict=True):
            covariance += _UNIT**2 * term.variance * correlation
        posterior, likelihood, by = _INFERENCE.inference(
            None, t, _LIKELIHOOD, _UNIT * y, K=covariance, variance=_UNIT**2 * kernel.noise
        )
        self.weights: FloatArray = _UNIT * posterior.woodbury_vector
        self._factor, self._by_covariance = posterior.woodbury_chol, by["dL_dK"]
        # Outputs that share a kernel are much alike, so together they count as one.
        self.log_likelihood = float(likelihood / y.shape[1] + len(y) * np.log(_UNIT))

    def precision(self) -> FloatArray:
        """Return the diagonal of K⁻¹, as a column."""
        return np.asarray(_UNIT**2 * np.square(lapack.dtrtri(self._factor, lower=1)[0]).sum(axis=0)[:, None])

    @cached_property
    def slopes(self) -> tuple[FloatArray, FloatArray]:
        """The log likelihood's gradient, and its average information.

        Every hyperparameter of a term's geometry changes it by Kᵢ = −variance × slope ∘ Δp Δq, where Δp holds the
        differences between runs in some quantity p. So Kᵢα and the gradient need only products with p, q and pq.
        """
        kernel, u, t, blocks = self.kernel, self._u, self.t, self.parameters.blocks
        pull, alpha, scale = self._by_covariance, self._typical_weights(), _UNIT**2 / self.y.shape[1]
        plane, trace = self._plane, np.trace(pull)
        pulled, noise = pull @ plane, np.exp(blocks["noise"])
        gradient = {"noise": noise * trace, "trend": kernel.trend * (np.vdot(plane, pulled) + JITTER * trace)}
        moves = {"noise": noise * alpha, "trend": kernel.trend * (plane @ (plane.T @ alpha) + JITTER * alpha)}
        if warped := "warp" in blocks:
            small = np.abs(kernel.warp) < 1e-6
            by_warp = np.where(small, t**2 / 2, (t * np.exp(kernel.warp * t) - u) / np.where(small, 1, kernel.warp))
            gradient["warp"] = 2 * kernel.trend * (by_warp * pulled[:, :-1]).sum(axis=0)
            moves["warp"] = kernel.trend * (by_warp * (alpha.T @ u) + u * (alpha.T @ by_warp))
        for k, (term, inputs) in enumerate(zip(kernel.terms, self.parameters.inputs, strict=True)):
            correlation, metric, z = self._correlations[k], term.metric[inputs], u @ term.metric
            slope = term.slope(self._arguments[k], correlation)
            gradient[f"variance {k}"] = term.variance * (np.vdot(pull, correlation) + JITTER * trace)
            moves[f"variance {k}"] = term.variance * (correlation @ alpha + JITTER * alpha)
            weighted = pull * slope
            by_z = 2 * term.variance * (weighted @ z - weighted.sum(axis=1)[:, None] * z)
            own, along = u[:, inputs], z @ metric.T
            by_metric = own.T @ by_z
            gradient[f"rates {k}"] = (by_metric * metric).sum(axis=1)
            moves[f"rates {k}"] = -term.variance * _differences(slope, alpha, own, along)
            if warped:
                gradient["warp"][inputs] += (by_warp[:, inputs] * (by_z @ metric.T)).sum(axis=0)
                moves["warp"][:, inputs] -= term.variance * _differences(slope, alpha, by_warp[:, inputs], along)
            if f"mixing {k}" in blocks:
                mixed = np.diag(metric)[:, None] * (1 - np.eye(len(inputs)))
                gradient[f"mixing {k}"] = by_metric * mixed
                moves[f"mixing {k}"] = (
                    -term.variance * mixed.ravel() * _differences(slope, alpha, own[:, :, None], z[:, None])
                )
        whitened = (
            _UNIT * lapack.dtrtrs(self._factor, np.concatenate([moves[name] for name in blocks], axis=1), lower=1)[0]
        )
        return scale * np.concatenate([np.ravel(gradient[name]) for name in blocks]), whitened.T @ whitened / 2

    def _typical_weights(self) -> FloatArray:
        """Return α for the mixture of the outputs that is hardest to fit, made as hard as they are on average."""
        if self.y.shape[1] == 1:
            return self.weights
        misfits, mixtures = np.linalg.eigh(self.y.T @ self.weights)
        return np.asarray(self.weights @ mixtures[:, -1:] * np.sqrt(misfits.mean() / misfits[-1]))


def _differences(slope: FloatArray, alpha: FloatArray, p: FloatArray, q: FloatArray) -> FloatArray:
    """Return Σⱼ slopeᵢⱼ αⱼ (pᵢ − pⱼ)(qᵢ − qⱼ), a column for each pair of p and q as they broadcast."""
    runs, pq = len(alpha), p * q
    parts = [np.ones((runs, 1)), p.reshape(runs, -1), q.reshape(runs, -1), pq.reshape(runs, -1)]
    sums, a, b = slope @ (alpha * np.concatenate(parts, axis=1)), 1 + p[0].size, 1 + p[0].size + q[0].size
    crossed = p * sums[:, a:b].reshape(q.shape) + q * sums[:, 1:a].reshape(p.shape)
    return np.asarray(parts[-1] * sums[:, :1] - crossed.reshape(runs, -1) + sums[:, b:])


def fit(start: Hyperparameters, t: FloatArray, y: FloatArray, steps: int = 80) -> Fit:
    """Climb by Levenberg and Marquardt's damped steps, within the bounds."""
    mean, sd, low, high = start.prior()
    strides = np.repeat([_STRIDES[name.split()[0]] for name in start.blocks], list(map(len, start.blocks.values())))

    def height(point: Fit) -> float:
        return point.log_likelihood - float(np.square((point.parameters.vector - mean) / sd).sum()) / 2

    best, damping = Fit(start.at(start.vector.clip(low, high)), t, y), 1.0
    gains, settled = [], _SETTLED * len(t)
    for _ in range(steps):
        vector, (gradient, information) = best.parameters.vector, best.slopes
        gradient = gradient - (vector - mean) / sd**2
        free = np.where(gradient > 0, vector < high, vector > low)
        curvature = (information + np.diag(sd**-2.0)) * np.outer(free, free)
        while (
            np.abs(
                (step := np.linalg.solve(curvature + np.diag(damping / strides**2), gradient * free)) / strides
            ).max()
            > 1.5
        ):
            damping *= 2
        expected = step @ gradient - step @ curvature @ step / 2
        try:
            trial = Fit(start.at((vector + step).clip(low, high)), t, y)
            gain = height(trial) - height(best)
        except np.linalg.LinAlgError:
            gain = -np.inf
        damping *= 0.3 if gain > 0.7 * expected else 1 if gain > 0.25 * expected else 4
        damping = max(damping, 0.01 if gain > 0 else 3)
        best = trial if gain > 0 else best
        gains.append(max(gain, 0))
        if not expected > settled / 10 or (len(gains) >= 4 and sum(gains[-4:]) < settled):
            break
    return best
