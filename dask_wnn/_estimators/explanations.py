"""The methods and attributes that explain a fitted network."""


class ExplanationMixin:
    """Explanations, for an estimator that holds a ``Fit``."""
