"""The ways in which people and programs write true and false."""

from collections.abc import Iterable

PAIRS = (("true", "false"), ("yes", "no"), ("1", "0"), ("y", "n"), ("t", "f"))
# Each word, in lower case, and whether it means true.
TRUTHS = {word: word == pair[0] for pair in PAIRS for word in pair} | {
    f"{digit}{decimals}": digit == "1" for digit in "10" for decimals in (".00", ",0", ",00")
}


def are_truths(words: Iterable[str]) -> bool:
    """Whether the words are one pair's, or whole pairs. Codes such as f, n and y are not."""
    found = {word[0] if word in TRUTHS and word[0] in "10" else word for word in words}
    pairs = [{*pair} for pair in PAIRS if found & {*pair}]
    spelled = set().union(*pairs)
    return bool(found) and (found <= spelled if len(pairs) == 1 else found == spelled)


def aliases_of_pair(pair: tuple[str, str]) -> dict[str, str]:
    """Every word for true or false, with the word of this pair that means the same."""
    return {word: pair[0] if is_true else pair[1] for word, is_true in TRUTHS.items()}
