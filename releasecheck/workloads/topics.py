"""Questions and their answers, for embeddings.

Each pair shares its meaning and its rare words, and no two pairs share either. So even a model that only counts
words can match them, and a miss is the stack's.
"""

PAIRS = (
    ("Which city is the capital of France?", "Paris is the capital city of France."),
    ("Are ripe bananas yellow fruit?", "Ripe bananas are sweet yellow fruit."),
    ("How do bees make honey from nectar?", "Bees make honey from flower nectar."),
    ("Who scored a goal in that football match?", "Our striker scored a goal in that football match."),
    ("Why does my laptop battery drain quickly?", "Bright screens drain my laptop battery quickly."),
    ("When will volcanoes erupt hot lava?", "Volcanoes erupt hot lava under pressure."),
    ("Can violins play classical music?", "Violins play classical music at concerts."),
    ("What interest rate should banks charge on loans?", "Banks charge some interest rate on loans."),
)
QUESTIONS = tuple(question for question, _ in PAIRS)
ANSWERS = tuple(answer for _, answer in PAIRS)
