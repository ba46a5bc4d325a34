from .comparison import compare as compare
from .score_table import study_results as study_results
from .sweep import study as study
