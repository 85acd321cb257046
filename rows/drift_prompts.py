"""The prompts of chat-drift. One that changes can no longer be compared with any record made before."""

from itertools import cycle

# Each leaves the model a wide choice of words, and invites no greeting, list, emoji or foreign name.
_FORMS = (
    "Write one sentence about {}.",
    "Invent one sentence of news about {}.",
    "In one sentence, imagine {}.",
    "Write one sentence from a novel about {}.",
)
_SUBJECTS = """
a ferry, an old bridge, a lost key, a beekeeper, a night train, a snowstorm, a library, a stubborn goat,
a lighthouse, a chess match, a desert town, a broken clock, a fish market, a tall tree, a young doctor,
an empty house, a river in flood, a blacksmith, a long queue, a secret door, a football coach,
a coal mine, a paper kite, a rainy morning, a retired judge, a wheat field, a noisy neighbour,
a small island, a used car, a mountain hut, a school play, a hungry fox, an airport, a wool coat,
a deep cave, a street singer, a wooden boat, a power cut, a museum guard, an apple orchard,
a late letter, a steel factory, a frozen lake, a circus, a shy student, a garden wall, a telescope,
a country road
"""

PROMPTS = tuple(form.format(subject.strip()) for form, subject in zip(cycle(_FORMS), _SUBJECTS.split(",")))
