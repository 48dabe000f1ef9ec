"""A simulator from one JAX function."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
from jaxtyping import Array, PRNGKeyArray

from jaxsim.abc.protocol import Columns, Parameter
from jaxsim.errors import InputError


class CustomSimulator:
    """Wraps `draw(key)`, which returns named scalars: the parameters, and the rest statistics.

    Args:
        name: stands for the function in stored tables and summaries. Change it when that changes.
    """

    cost = 1e-5

    def __init__(
        self,
        draw: Callable[[PRNGKeyArray], Mapping[str, Array]],
        parameters: Sequence[Parameter],
        *,
        name: str | None = None,
        batch_size: int = 4096,
    ) -> None:
        self.parameters, self.batch_size = list(parameters), batch_size
        self._name, self._draw = name or draw.__name__, jax.jit(jax.vmap(draw))
        shapes = jax.eval_shape(draw, jax.random.key(0))
        wanted = [each.name for each in parameters]
        if faulty := [
            name for name in (*wanted, *shapes) if name not in shapes or shapes[name].shape
        ]:
            raise InputError(f"{self._name} should return one number under the name '{faulty[0]}'.")
        self.statistics = [name for name in shapes if name not in wanted]

    def describe(self) -> dict[str, Any]:
        return {"model": "custom", "name": self._name, "statistics": self.statistics}

    def simulate(self, keys: PRNGKeyArray) -> Columns:
        return jax.device_get(self._draw(keys))
