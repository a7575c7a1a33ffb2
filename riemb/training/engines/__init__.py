"""The engines, and the choice between them."""

from riemb.training.engines.engine import Engine
from riemb.training.engines.torch_engine import TorchEngine
from riemb.training.problem import Problem


def choose_engine(problem: Problem, corpus_tokens: int) -> tuple[Engine, str]:
    """The engine that the settings ask for, or the fastest that fits, and the reason."""
    wanted = problem.settings.engine
    if wanted == "torch":
        return TorchEngine(problem, corpus_tokens), "as asked"

    obstacle: str | None = "it runs on the CPU only"
    if problem.device.type == "cpu":
        from riemb.training.engines.numba_engine import NumbaEngine, find_obstacle

        obstacle = find_obstacle(problem)
        if obstacle is None:
            return NumbaEngine(problem), "as asked" if wanted == "numba" else "the fastest on a CPU"
    if wanted == "numba":
        raise ValueError(f"engine=numba cannot train this run: {obstacle}; use engine=torch")
    return TorchEngine(problem, corpus_tokens), f"numba cannot train this run: {obstacle}"
