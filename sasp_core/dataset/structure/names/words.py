"""The words that say what a number beside them stands for. They are matched in lower case."""

import re

CLASS = "\x01"
"""Stands in a path for the image's own class."""

INDIVIDUAL = re.compile(
    r"(patient|subject|subj|sub|participant|volunteer|individual|donor|person|case|pid)(?:[-_ ]?(?:id|no|nr))?"
    r"[-_ #]{0,3}((?<![a-z])[a-z]*\d+|\d+|(?<![a-z])[a-z]+|[a-z](?![a-z\d]))"
)
MAY_COUNT_PHOTOS = ("person", "case", "sub")  # as in person_17.jpg
IN_EVERY_CLASS = re.compile(r"subject|subj|sub|participant|volunteer|individual|person|actor|signer|user|[ps]")
THING = re.compile(
    r".*(study|lesion|slide|scan|series|exam|volume|specimen|video|vid|clip|seq|sequence|scene|track|flight|recording"
    r"|session|animal|mouse|plant|tree|leaf|fruit|item|product|object|obj|actor|signer|user)|id|pt"
)
PICTURE = re.compile(r".*(img|image|images|photo|pic|picture|file|sample|dsc[fn]?|data|train|val|valid|test)|im|")
NO_SET = re.compile(
    r"(images?|imgs?|data)?(batch|part|chunk|shard|archive|folder|subset|set|fold|split|epoch|step|iter|seed|page)"
    r"|class|cls|label|category|type|grade|level|stage|score|conf|age|size|scale|zoom|angle|version|ver"
    r"|cam|camera|channel|ch|band|date|year|month|week|day|frame|slice|tile|patch|chip|row|col|[xyz]"
)
PART_FOLDER = re.compile(r"(images|imgs|photos|data|train|val|valid|test)[\W_]*\d+|\d{3}[a-z_]{5}|(19|20)\d\d")
"""Of a download, a camera's card or a year."""

_VIEW = (
    r"left|right|front|frontal|back|rear|side|top|bottom|lateral|mlo|before|after|pre|post"
    r"|aug(?:ment(?:ed|ation)?)?|orig(?:inal)?|[hv]?flip(?:ped)?(?:[-_]?(?:lr|ud|[hvxy]|horizontal|vertical))?"
    r"|mirror(?:ed)?[hvxy]?|rot(?:ated?|ation)?|blur(?:red)?|nois[ey]|bright(?:ness|er)?|darker|contrast"
    r"|zoom(?:ed)?|shear(?:ed)?|shift(?:ed)?|scaled|resized|cropped|gr[ae]yscale|jitter|sharpen(?:ed)?"
)
_AFTER = rf"(?:{_VIEW}|l|r|od|os|cc|dark|crop|gr[ae]y)(?:[-_ ]{{0,2}}\d{{1,3}}(?!\d))?"
_ANYTHING_AFTER = r"(?<=\d)[-_ .]?aug(?:mented)?[-_\d].*|\.(?:jpe?g|png)[-_].*"
SUFFIX = re.compile(rf"(?:[-_ .]|(?<=\d)){_AFTER}(?:[-_ .]{{1,3}}{_AFTER}){{0,5}}$|{_ANYTHING_AFTER}")
PREFIX = re.compile(rf"(?:(?:{_VIEW})\d{{0,3}}[-_ .]+){{1,5}}|{CLASS}_original_")
