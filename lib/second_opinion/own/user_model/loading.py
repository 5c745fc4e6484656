"""Load a saved model."""

from pathlib import Path
from typing import Any

import joblib

from second_opinion.errors import UserError
from second_opinion.own.pipeline_file import MAGIC
from second_opinion.own.saved import Saved
from second_opinion.runtime import progress

CODE_EXECUTION_WARNING = "Loading a saved model runs its code, so load only one that you trust."


def load_model(path: Path) -> Any:
    """Load a model that joblib, pickle, Keras, XGBoost, LightGBM or this package saved. It executes the file's code."""
    progress.log_progress(CODE_EXECUTION_WARNING)
    try:
        if path.suffix.lower() in (".keras", ".h5", ".hdf5"):
            from second_opinion.runtime.backend import keras

            return keras.saving.load_model(path, compile=False)
        with path.open("rb") as file:
            prefix = file.read(len(MAGIC))
        if prefix.startswith(b"{"):  # JSON or UBJSON
            import xgboost

            return xgboost.Booster(model_file=bytearray(path.read_bytes()))
        if prefix.startswith(b"tree"):
            import lightgbm

            return lightgbm.Booster(model_file=path)
        return Saved.load(path) if prefix == MAGIC else joblib.load(path)
    except UserError:
        raise
    except (ImportError, AttributeError) as error:
        raise UserError(
            f"{path} needs code that is not installed here: {error}. Install it, or give the model's predictions."
        ) from None
    except Exception as error:  # each format raises its own exception types
        raise UserError(
            f"{path} is not a model saved by joblib, pickle, Keras, XGBoost or LightGBM ({type(error).__name__})."
        ) from None
