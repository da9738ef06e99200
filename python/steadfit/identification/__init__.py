"""System identification: models, the `identify` call and its result.

Every name here is also a name of `steadfit`.
"""

from ._compare import Comparison as Comparison
from ._compare import compare as compare
from ._disturbance import ARMA as ARMA
from ._disturbance import Disturbance as Disturbance
from ._fit import Fit as Fit
from ._identify import identify as identify
from ._linear import FIR as FIR
from ._linear import OE as OE
from ._models import Chain as Chain
from ._models import Model as Model
from ._narx import NARX as NARX
from ._process import Process as Process
from ._static import MLP as MLP
from ._static import PiecewiseLinear as PiecewiseLinear
from ._static import Polynomial as Polynomial
from ._static import Tanh as Tanh
