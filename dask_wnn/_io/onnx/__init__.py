"""Restate a trained model, from raw columns to answers, in ONNX's standard operators.

Each module mirrors one step of prediction: ``columns`` and ``texts`` read, ``encoder``
and ``calendar`` encode, ``network`` runs the layers, and ``objectives`` and
``ensemble`` answer. Only this package imports ``onnx``.
"""
