"""Datasets, training, evaluation and the papers: what learns and what is measured."""
