"""The usual words of ordered answers, in English."""

NON_ANSWERS = {
    *("don't know", "dont know", "do not know", "not sure", "unsure", "no opinion", "unknown"),
    *("not applicable", "does not apply", "na", "no answer", "no response", "refused"),
    *("prefer not to say", "prefer not to answer"),
}


Scale = list[list[str]]
"""The steps from the lowest, each with its synonyms."""


def _scale(text: str) -> Scale:
    return [step.strip().split("|") for step in text.split("<")]


def _two_sided(low: str, high: str) -> list[Scale]:
    """Of five steps and of seven, and with two strong steps on each side."""

    def sides(adverbs: str) -> tuple[str, str]:
        def phrases(word: str) -> str:
            forms = (f"{one} {word}|{word} {one}" if one else word for one in adverbs.split("|"))
            return "|".join(forms)

        return phrases(low), phrases(high)

    neither = (f"neither {one} {nor} {other}" for nor in ("nor", "or") for one, other in
               ((low, high), (high, low)))  # fmt: skip
    middle = "|".join(["neutral|neither|undecided|indifferent|uncertain", *neither])
    utmost, mild = "extremely|completely|totally|very strongly", "somewhat|slightly|a little"
    strong, plain = f"{utmost}|strongly|very|highly", "|moderately|mostly|fairly|quite|tend to"
    forms = (
        [strong, f"{plain}|{mild}"],
        [strong, plain, mild],
        [utmost, "strongly|very|highly", f"{plain}|{mild}"],
    )
    scales = []
    for form in forms:
        lows, highs = zip(*map(sides, form), strict=True)
        scales.append(_scale("<".join([*lows, middle, *highs[::-1]])))
    return scales


def _one_sided(word: str) -> Scale:
    steps = "not at all {0}|not {0} at all|not {0} < slightly {0}|not very {0}|not so {0} < "
    steps += "moderately {0}|somewhat {0}|fairly {0} < very {0} < extremely {0}"
    return _scale(steps.format(word))


_OPPOSITES = (
    "disagree agree, dissatisfied satisfied, unsatisfied satisfied, unlikely likely, "
    "unimportant important, unhappy happy, difficult easy, negative positive, oppose support, "
    "oppose favor, disapprove approve, uncomfortable comfortable, inaccurate accurate, "
    "ineffective effective, unhelpful helpful, dislike like"
)
_QUALITIES = (
    "important satisfied likely useful helpful interested confident familiar concerned happy"
)
_SOMETIMES = "sometimes|occasionally"
_MIDDLING = "average|ok|okay|neutral|acceptable|satisfactory"

# The first that fits a column's words is taken, so shorter forms come first.
SCALES = [
    *(each for pair in _OPPOSITES.split(",") for each in _two_sided(*pair.split())),
    *map(_one_sided, _QUALITIES.split()),
    _scale(
        "not important|not at all important < slightly important < moderately important|"
        "somewhat important|fairly important < important < very important < extremely important"
    ),
    _scale(
        f"never < rarely|seldom|almost never|hardly ever < {_SOMETIMES} < "
        "often|frequently|usually|most of the time < always|very often|almost always|all the time"
    ),
    _scale(
        "never < almost never|very rarely|hardly ever < rarely|seldom < occasionally < sometimes < "
        "about half the time < often|frequently|fairly often < usually|very often|very frequently|"
        "most of the time < almost always < always|all the time"
    ),
    _scale(
        "never < rarely|less often < yearly|annually|once a year < quarterly|a few times a year < "
        "monthly|once a month < fortnightly|a few times a month|several times a month < "
        "weekly|once a week < a few times a week|several times a week < "
        "daily|every day|once a day < several times a day|hourly"
    ),
    _scale("poor < fair < good < very good < excellent"),
    _scale(
        f"very poor|very bad|terrible|awful < poor|bad|below average < fair|{_MIDDLING} < "
        "good|above average < very good|excellent|great"
    ),
    _scale(
        f"terrible|awful < very poor|very bad < poor|bad < below average < fair < {_MIDDLING} < "
        "above average < good < very good|great < excellent < outstanding|exceptional"
    ),
    _scale("much worse < worse|somewhat worse < same|the same|about the same|no change < "
           "better|somewhat better < much better"),
    _scale("definitely not < probably not < maybe|possibly|might or might not < "
           "probably|probably yes < definitely|definitely yes"),
    _scale("not at all < slightly|a little|a little bit < moderately|somewhat < "
           "very|very much|quite a bit|a lot < extremely|completely|a great deal"),
    _scale("none|very low|vlow|lowest < low < medium|med|mid|middle|moderate|average|normal < "
           "high < very high|vhigh|highest|critical|urgent|extreme"),
    _scale("none < very low < low < medium|moderate < high < very high < critical|extreme"),
    _scale("none < mild|minor < moderate < severe|major < very severe|critical|extreme"),
    _scale("beginner|novice|basic < intermediate < advanced < expert"),
    _scale("bronze < silver < gold < platinum < diamond"),
    _scale("xxs|2xs < xs|x small|extra small|very small|tiny < s|small < m|medium|med < "
           "l|large|big < xl|x large|extra large|very large|huge < xxl|2xl|xx large < xxxl|3xl"),
]  # fmt: skip
