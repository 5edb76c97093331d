"""How many examples a property test gets."""

from hypothesis import settings


def examples(count):
    """`count` in a full run, and fewer in step with a quicker profile."""
    return max(count * settings().max_examples // settings.get_profile("seeded").max_examples, 1)
