"""What a column or a table probably is, going by its name in English or Greek."""

import re

from pipeline.harmonize.fields import folded

_KEY = "(id|no|nr|nbr|num|number|key|code)"
_GREEK_KEY = "(αρ|αριθμοσ|κωδ|κωδικοσ|α ?μ|id)"
_WHEN = "(date|dt|time|datetime|timestamp|ts|at|on)"
_PATTERNS = {
    # Tables
    "patients": r"(.* )?(patients?|persons?|people|demographics?|ασθενεισ)",
    "encounters": r".*(encounter|admission|visit|episode|stay|νοσηλει|εισαγωγ).*",
    "icu stays": r".*(icu|intensive|critical|μεθ).*",
    "conditions": r".*(diag|condition|διαγνωσ).*",
    "merges": r".*(merg|συγχων|ενοποι).*",
    "opt-outs": r".*(opt ?out|refus|εναντιωσ|αρνησ).*",
    # Columns with a place in a mapping
    "patient": rf"(patient|subject|person|pat|pt)( ?{_KEY})?|pid|mrn|amka|αμκα|ασθενησ|α ?μ"
    rf"|{_GREEK_KEY} (ασθενη|ασθενουσ|μητρωου)",
    "encounter": rf"(hadm|enc|encounter|visit|admission|episode|case)( occurrence)?( ?{_KEY})?"
    rf"|{_GREEK_KEY} (περιστατικου|νοσηλειασ|εισαγωγησ|επισκεψησ)",
    "id": r"id|key|uuid",
    "sex": r"(patient )?(sex|gender|φυλο)( code| cd| concept id| ασθεν\w+)?",
    "born": rf"dob|(birth|born) ?{_WHEN}?|date of birth|.*γεννησ.*",
    "birth_year": r"year of birth|birth ?year|yob",
    "anchor_age": r"anchor age",
    "anchor_year": r"anchor year",
    "died": rf"dod|(death|died|deceased) ?{_WHEN}?|date of death|.*θανατ.*",
    "merged_into": r"merged? (in)?to.*|replaced by.*",
    "old": r"(.* )?(old|from|retired|duplicate|παλα?ι\w+)( .*)?",
    "new": r"(.* )?(new|to|into|surviv\w+|νε[οα]σ?)( .*)?",
    "start": rf"(.* )?(adm|admit|admitted|admission|start|started|begin|in|entered) ?{_WHEN}?"
    r"|.*(εισαγωγ|εισοδ).*",
    "end": rf"(.* )?(dis|disch|discharged?|stop|end|ended|out|left) ?{_WHEN}?|.*(εξοδ|εξιτηρι).*",
    "inpatient": r"(encounter|visit|patient|pat)? ?(class|kind|setting)"
    r"|(encounter|visit) (type|concept id)|(τυποσ|ειδοσ)( περιστατικου| νοσηλειασ| επισκεψησ)?",
    "fatal": r".*(expire|died|death|deceased).*",
    "outcome": r"outcome|result|discharge (location|disposition|status).*|εκβαση",
    "code": r".*icd.*code|icd ?\d*|(diag(nosis)? )?code|dx|diagnosis",
    "target": r".*readmi.*|label|target|outcome|class",
    # Risk
    "direct": r"(.* )?(\w*name|maiden|prefix|suffix|initials|ssn|amka|nhs|mrn|passport|drivers"
    r"|licen[cs]e|addr(ess)?|street|\w*phone|tel|mobile|fax|e ?mail|iban|lat(itude)?|lon(gitude)?"
    r"|notes?|comments?|\w*ονομα|\w*ωνυμο|διευθυνση|τηλεφωνο|αμκα|αφμ|αδτ|πατροσ|μητροσ"
    r"|επιθετο|κινητο|τηλ|οδοσ|σχολια|παρατηρησεισ|remarks?)( .*)?"
    r"|first|last|middle|given|family|(medical )?record (no|number)|person source value",
    "place": r"(.* )?(zip|zipcode|post ?code|postal|city|town|county|state|fips|birthplace"
    r"|region|municipality|πολη|δημοσ|νομοσ|περιοχη|τ ?κ)( .*)?",
    "quasi": r"(.* )?(age|birth|dob|sex|gender|race|ethnic\w*|marital|married|religion|language"
    r"|nationality|country|income|occupation|education|work|residence|weight|height|bmi|days|los"
    r"|in hospital|inpatient|admission|disposition|pregnancies|ηλικια|φυλο|βαροσ|υψοσ)( .*)?",
    "key": r"(.* )?(id|nbr|key|uuid)",
}


def looks_like(name: str, kind: str) -> bool:
    return bool(re.fullmatch(_PATTERNS[kind], _words(name)))


def _words(name: str) -> str:
    """ADMIT_DT, AdmitDt and admit-dt are all "admit dt"."""
    return folded(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name)).strip()
