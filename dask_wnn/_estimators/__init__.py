"""The scikit-learn faces of the network."""
