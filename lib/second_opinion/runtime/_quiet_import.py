"""Import Keras for `backend`, with TensorFlow's start-up notices kept out of a notebook's outputs.

Record keys cover whatever `backend` runs on import. This redirection cannot change a result, so it is separate.
"""

from second_opinion.runtime import progress

with progress.redirect_native_stderr():
    import keras  # noqa: F401
