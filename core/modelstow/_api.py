from ._errors import *
from ._format.artifacts import ModelArtifacts
from ._format.codec import decode_weights, encode_weights
from ._format.strings import StringTensor, decode_string, encode_string
