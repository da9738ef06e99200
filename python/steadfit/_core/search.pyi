from typing import final

__all__ = ["Method"]

@final
class Method:
    @staticmethod
    def adaptive(population: int | None, generations: int | None) -> Method: ...
    @staticmethod
    def classic(
        population: int | None,
        generations: int | None,
        strategy: str,
        mutation: tuple[float, float],
        recombination: float,
        immediate: bool,
    ) -> Method: ...
    @staticmethod
    def genetic(
        population: int,
        generations: int | None,
        crossover: float,
        mutation: float | None,
        elites: int,
        precision: float | None,
    ) -> Method: ...
