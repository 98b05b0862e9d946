"""Made-up raw texts with known mentions, among emoji, Chinese and Windows line ends."""

import random

FIRST_NAMES = [
    "Ada",
    "Bruno",
    "Chidi",
    "Dana",
    "Émile",
    "Farah",
    "Goran",
    "Hana",
    "Ivo",
    "Jun",
    "Kofi",
    "Lena",
]
LAST_NAMES = ["King", "Novak", "Okafor", "Søren", "Tanaka", "Weiß"]
CITIES = ["Lagos", "Oslo", "Lima", "Quito", "Riga", "Pune", "東京", "北京", "Київ"]
_PATTERNS = [
    "🙂 yesterday {person} flew to {place}.",
    "we met {person} and talked for hours.",
    "the office in {place} is closed 👨‍👩‍👧 today.",
    "他住在{place}。",
    "nothing happened on the way home.",
    "please ask {role} about the trip to {place}.",
]


def mention_corpus(count, seed=0):
    """Items of two sentences each, and each id's spans."""
    generator = random.Random(seed)
    items, truth = [], {}
    for number in range(count):
        text, spans = f"\r\n{number}:", []
        for pattern in generator.sample(_PATTERNS, 2):
            text += generator.choice([" ", "\r\n"])
            for index, piece in enumerate(pattern.replace("}", "{").split("{")):
                words, label, level = _fill(piece, generator) if index % 2 else (piece, None, None)
                if label:
                    edges = {"start": len(text), "end": len(text) + len(words)}
                    spans.append({**edges, "label": label, "level": level})
                text += words
        items.append({"id": f"m{number}", "text": text})
        truth[f"m{number}"] = spans
    return items, truth


def _fill(slot, generator):
    if slot == "person":
        return f"{generator.choice(FIRST_NAMES)} {generator.choice(LAST_NAMES)}", "person", "named"
    if slot == "role":
        return generator.choice(["the driver", "our guide"]), "person", "nominal"
    return generator.choice(CITIES), "place", "named"
