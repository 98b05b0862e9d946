"""Detecting a pool's language, and choosing the encoders that can read it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

from aldaemon.config.loading import validated
from aldaemon.config.sections import Features
from aldaemon.config.settings import Recipe
from aldaemon.encoders.catalogue import KNOWN, MINI_LM, Choice, choices, default_encoders
from aldaemon.encoders.lookup import is_on_hub, locate, needs_download
from aldaemon.learning.defaults import RecipeT
from aldaemon.records import Item

ITEMS_DETECTED = 500
_ITEMS_READ = 200_000
_CHARACTERS = 300
# Short texts are often misjudged, so only those that the detector is fairly sure of are counted.
_SURE = 0.5
_LEAST_SURE_SHARE = 0.1
_MOST_FOREIGN = 0.1  # the share of other languages that an English pool may hold
# The detector takes terse or informal English for Nigerian Pidgin or Latin.
_ENGLISH = ("en", "pcm", "la")
_NO_LANGUAGE = "zxx"
_ENGLISH_WORDS = "although beautiful children government remember weather"
_SMALLEST_MULTILINGUAL_VOCABULARY = 100_000

Languages = dict[str, float]  # each ISO 639 code's share of the pool, the largest first


def detect(items: Iterable[Item]) -> Languages:
    """Judge a random sample, since a pool may be sorted by language. Empty means unknown."""
    texts = [item.display_text[:_CHARACTERS] for item in islice(items, _ITEMS_READ)]
    sample = Random(0).sample(texts, min(len(texts), ITEMS_DETECTED))
    verdicts = (_detector().classify(text.lower().encode(errors="replace")) for text in sample)
    counts = Counter(
        "en" if code in _ENGLISH else code
        for code, probability in verdicts
        if probability > _SURE and code != _NO_LANGUAGE
    )
    if counts.total() < _LEAST_SURE_SHARE * len(sample):
        return {}
    return {code: count / counts.total() for code, count in counts.most_common()}


def is_english(languages: Languages) -> bool:
    return not languages or languages.get("en", 0) >= 1 - _MOST_FOREIGN


def in_words(languages: Languages) -> str:
    """For example, "in English" or "partly not in English (de 70%, en 30%)"."""
    if is_english(languages):
        return "in English" if languages else "in no language that could be detected"
    shares = [f"{code} {share:.0%}" for code, share in languages.items() if share >= 0.05]
    return f"{'partly ' * (languages.get('en', 0) >= 0.05)}not in English ({', '.join(shares)})"


def with_encoders(recipe: RecipeT, default: Callable[[], list[str]]) -> RecipeT:
    """Fill in `features.encoder`, if the recipe needs one and names none."""
    features = recipe.features
    if features.encoder or not features.uses_embeddings:
        return recipe
    encoder = MINI_LM if features.version == 1 else default()
    features = validated(Features, features.model_dump() | {"encoder": encoder}, "features")
    return recipe.model_copy(update={"features": features})


def encoders_for(task: str, languages: Languages) -> list[str]:
    return default_encoders(task, english=is_english(languages))


def introduce(recipe: Recipe, root: Path) -> str:
    """Name the encoders, and say what must be downloaded. Raises an error for a missing folder."""
    names, chosen = " and ".join(recipe.features.encoders), choices(recipe.features, recipe.task)
    for choice in chosen:
        if not is_on_hub(choice, root):
            locate(choice, root)
    absent = [choice.name for choice in chosen if needs_download(choice, root)]
    if not absent:
        return f"{names}, which need{'s' * (len(chosen) == 1)} no download"
    if not all(name in KNOWN for name in absent):
        return f"{names}. The first run will download {' and '.join(absent)}"
    return (
        f"{names}. The first run will download {sum(KNOWN[name].megabytes for name in absent):,} MB"
    )


def misfits(recipe: Recipe, root: Path, languages: Languages) -> Iterator[str]:
    """Say so if the pool is not in English, but every encoder was trained on English alone."""
    if is_english(languages) or not recipe.features.uses_embeddings:
        return
    if all(_reads_only_english(choice, root) for choice in choices(recipe.features, recipe.task)):
        yield (
            f"the pool is {in_words(languages)}, but {' and '.join(recipe.features.encoders)} can "
            "read only English, so more labels will be needed. A multilingual choice for "
            f'features.encoder is "{default_encoders(recipe.task, english=False)[0]}"'
        )


def _reads_only_english(choice: Choice, root: Path) -> bool:
    """A model in one language has a small vocabulary, with that language's common words in it."""
    if choice.name in KNOWN:
        return KNOWN[choice.name].is_english
    if needs_download(choice, root):
        return False
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(locate(choice, root).tokenizer))
    tokenizer.no_padding()
    pieces = tokenizer.encode(_ENGLISH_WORDS, add_special_tokens=False).ids
    is_small = tokenizer.get_vocab_size() < _SMALLEST_MULTILINGUAL_VOCABULARY
    return is_small and len(pieces) <= len(_ENGLISH_WORDS.split()) + 1


@cache
def _detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
