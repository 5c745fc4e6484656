"""Keras networks and extreme learning machines, as scikit-learn estimators.

Keras is imported only when one of them is fitted or asked to predict.
"""

from second_opinion.models.capsnet import CapsNet
from second_opinion.models.cascade import CascadeForward
from second_opinion.models.cnn_gru import CNNGRU
from second_opinion.models.comparators import DBN, DNN, RNN, HybridDNN
from second_opinion.models.dense import MLP
from second_opinion.models.elm import ELM, MELM
from second_opinion.models.fine_tuning import FineTuned
from second_opinion.models.lstm import LSTM
from second_opinion.models.network import Network
from second_opinion.models.patches import PatchVote
from second_opinion.models.sigmoid_net import SigmoidNet

__all__ = [
    "CNNGRU",
    "DBN",
    "DNN",
    "ELM",
    "LSTM",
    "MELM",
    "MLP",
    "RNN",
    "CapsNet",
    "CascadeForward",
    "FineTuned",
    "HybridDNN",
    "Network",
    "PatchVote",
    "SigmoidNet",
]
