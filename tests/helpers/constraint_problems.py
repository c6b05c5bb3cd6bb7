"""Constraint problems, and their solutions by brute force."""

import random
from itertools import product


def pairs(text):
    return [tuple(pair) for pair in text.split()]


EXAMPLE_1 = (
    {name: ["a", "b", "c"] for name in ("X1", "X2", "X3", "X4")},
    [
        ("X1", "X2", pairs("aa ba")),
        ("X1", "X4", pairs("aa ab ba ca")),
        ("X2", "X3", pairs("ab ba bc cb")),
        ("X3", "X4", pairs("ba bb")),
    ],
)


def random_problem(seed):
    """Among these are free variables, repeated pairs, and constraints of a variable with itself."""
    rng = random.Random(seed)
    domains = {f"X{index}": list("abc"[: rng.choice([1, 2, 3, 3])]) for index in range(rng.randint(1, 7))}
    constraints = []
    for _ in range(rng.randint(0, 3 * len(domains))):
        first, second = rng.choices(list(domains), k=2)
        allowed = [pair for pair in product(domains[first], domains[second]) if rng.random() < 0.8]
        constraints.append((first, second, allowed))
    return domains, constraints


def solutions(domains, constraints):
    assignments = (dict(zip(domains, values, strict=True)) for values in product(*domains.values()))
    return [one for one in assignments if all((one[a], one[b]) in allowed for a, b, allowed in constraints)]
